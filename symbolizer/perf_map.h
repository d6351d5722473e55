#pragma once

#include "symbolizer/code_names.h"

namespace sprof::symbolizer {

// The names that a JIT compiler publishes in /tmp/perf-PID.map, as lines of "START SIZE NAME".
class PerfMap {
 public:
  explicit PerfMap(std::string path) : path_(std::move(path)) {}

  // Reads what was appended to the file since the last call.
  void refresh();

  // Null if no line covers `address`. Valid until the next refresh.
  [[nodiscard]] const CodeNames::Entry* find(RuntimeAddress address) const {
    return names_.find(address);
  }

 private:
  void add_line(std::string_view line);

  std::string path_;
  FileOffset offset_;
  CodeNames names_;
};

}  // namespace sprof::symbolizer
