#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "symbolizer/addresses.h"

namespace sprof::symbolizer {

// Linux's function names, from /proc/kallsyms.
class LinuxSymbols {
 public:
  LinuxSymbols();

  // Whether this user may see the addresses, without which there are no names.
  [[nodiscard]] static bool readable();

  // Empty if unknown. The view's address is the same for every address of one function.
  [[nodiscard]] std::string_view name_of(RuntimeAddress address) const;

 private:
  struct Entry {
    RuntimeAddress start;
    uint32_t name_offset;
    uint32_t name_size;
  };

  std::vector<Entry> entries_;
  std::string names_;
};

}  // namespace sprof::symbolizer
