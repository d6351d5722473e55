#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace sprof::symbolizer {

// The names of generated code, by address. It starts afresh when it grows too large.
class CodeNames {
 public:
  struct Entry {
    uint64_t start;
    uint64_t size;
    std::string name;
    bool is_wrapper = false;  // It adapts calls to the function whose name it bears.
  };

  // Newer code replaces what was at its addresses.
  void add(Entry entry);

  // Null if nothing covers `address`. Valid until the next change.
  [[nodiscard]] const Entry* find(uint64_t address) const;

 private:
  size_t name_bytes_ = 0;
  std::map<uint64_t, Entry> entries_;
};

}  // namespace sprof::symbolizer
