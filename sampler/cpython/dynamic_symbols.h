#pragma once

#include <string_view>

#include "base/memory.h"

namespace sprof::python {

// Looks up a loaded library's exports in memory. Unlike dlsym it takes no lock, and it works on
// another process.
class DynamicSymbols {
 public:
  // `bias` is what was added to the library's addresses; `dynamic` is its dynamic section.
  DynamicSymbols(Memory& memory, uint64_t bias, uint64_t dynamic) noexcept;

  // The address of a symbol that the library itself defines, or zero.
  [[nodiscard]] uint64_t find(std::string_view name) const noexcept;

 private:
  [[nodiscard]] uint64_t find_by_gnu_hash(std::string_view name) const noexcept;
  [[nodiscard]] uint64_t find_by_sysv_hash(std::string_view name) const noexcept;
  [[nodiscard]] uint64_t address_if_named(uint32_t index, std::string_view name) const noexcept;

  Memory& memory_;
  uint64_t bias_;
  uint64_t symbols_ = 0;
  uint64_t strings_ = 0;
  uint64_t gnu_hash_ = 0;
  uint64_t sysv_hash_ = 0;
};

}  // namespace sprof::python
