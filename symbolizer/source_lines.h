#pragma once

#include <map>

#include "symbolizer/debug_info.h"

namespace sprof::symbolizer {

// Finds the source lines of native code, in files that have the right build id: those on this
// machine, or else those of a debuginfod server.
class SourceLines {
 public:
  [[nodiscard]] std::optional<SourceLine> find(const std::string& path, const std::string& build_id,
                                               ElfAddress address);

  // As DebugInfo::find_calls.
  [[nodiscard]] std::vector<SourceCall> find_calls(const std::string& path,
                                                   const std::string& build_id, ElfAddress address);

 private:
  DebugInfo& debug_info(const std::string& path, const std::string& build_id);

  std::map<std::string, std::unique_ptr<DebugInfo>> by_build_id_;
};

}  // namespace sprof::symbolizer
