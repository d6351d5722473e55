#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace sprof::symbolizer {

struct SourceLine {
  std::string file;
  uint32_t line = 0;
};

struct SourceCall {
  std::string function;  // Mangled, where the compiler kept that name.
  SourceLine place;
};

// Finds the source lines of native code, in files on this machine that have the right build id.
class SourceLines {
 public:
  SourceLines();
  ~SourceLines();

  [[nodiscard]] std::optional<SourceLine> find(const std::string& path, const std::string& build_id,
                                               uint64_t address);

  // The line in the function that holds the address, whose name is left empty, and then the line
  // in each function that was inlined there.
  [[nodiscard]] std::vector<SourceCall> find_calls(const std::string& path,
                                                   const std::string& build_id, uint64_t address);

 private:
  class DebugInfo;
  DebugInfo& debug_info(const std::string& path, const std::string& build_id);

  std::map<std::string, std::unique_ptr<DebugInfo>> by_build_id_;
};

}  // namespace sprof::symbolizer
