#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "symbolizer/addresses.h"

namespace sprof::symbolizer {

// The names of generated code, by address. It starts afresh when it grows too large.
class CodeNames {
 public:
  struct Entry {
    RuntimeAddress start;
    uint64_t size;
    std::string name;
    bool is_wrapper = false;  // It adapts calls to the function whose name it bears.
  };

  // Newer code replaces what was at its addresses.
  void add(Entry entry);

  // Null if nothing covers `address`. Valid until the next change.
  [[nodiscard]] const Entry* find(RuntimeAddress address) const;

 private:
  size_t name_bytes_ = 0;
  std::map<RuntimeAddress, Entry> entries_;
};

}  // namespace sprof::symbolizer
