#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

namespace sprof::symbolizer {

struct SourceLine {
  std::string file;
  uint32_t line = 0;
};

// Finds the source lines of native code, in files on this machine that have the right build id.
class SourceLines {
 public:
  SourceLines();
  ~SourceLines();

  [[nodiscard]] std::optional<SourceLine> find(const std::string& path, const std::string& build_id,
                                               uint64_t address);

 private:
  class DebugInfo;
  std::map<std::string, std::unique_ptr<DebugInfo>> by_build_id_;
};

}  // namespace sprof::symbolizer
