#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace sprof::symbolizer {

// The names that a JIT compiler publishes in /tmp/perf-PID.map, as lines of "START SIZE NAME".
class PerfMap {
 public:
  struct Entry {
    uint64_t start;
    uint64_t size;
    std::string name;
  };

  explicit PerfMap(std::string path) : path_(std::move(path)) {}

  // Reads what was appended to the file since the last call.
  void refresh();

  // Null if no line covers `address`. Valid until the next refresh.
  [[nodiscard]] const Entry* find(uint64_t address) const;

 private:
  void add_line(std::string_view line);

  std::string path_;
  uint64_t offset_ = 0;
  size_t name_bytes_ = 0;
  std::map<uint64_t, Entry> entries_;
};

}  // namespace sprof::symbolizer
