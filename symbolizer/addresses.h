// The three ways to say where code lies. Mixing them does not compile.
#pragma once

#include <compare>
#include <cstdint>

namespace sprof::symbolizer {

// Arithmetic wraps around, so `address - start < size` checks both bounds. Zero stands for none.
template <typename Space>
struct Address {
  constexpr Address() = default;
  constexpr explicit Address(uint64_t number) : value(number) {}

  constexpr explicit operator bool() const { return value != 0; }
  constexpr Address operator+(uint64_t bytes) const { return Address(value + bytes); }
  constexpr Address operator-(uint64_t bytes) const { return Address(value - bytes); }
  constexpr uint64_t operator-(Address start) const { return value - start.value; }
  constexpr auto operator<=>(const Address&) const = default;

  uint64_t value = 0;
};

// In a running process.
using RuntimeAddress = Address<struct RuntimeSpace>;
// As a binary's own symbols, tables and code have it.
using ElfAddress = Address<struct ElfSpace>;
// Bytes from the start of a file.
using FileOffset = Address<struct FileSpace>;

// How far the loader has moved a binary.
struct LoadBias {
  [[nodiscard]] constexpr RuntimeAddress to_runtime(ElfAddress address) const {
    return RuntimeAddress(address.value + bytes);
  }
  [[nodiscard]] constexpr ElfAddress to_elf(RuntimeAddress address) const {
    return ElfAddress(address.value - bytes);
  }

  uint64_t bytes = 0;
};

}  // namespace sprof::symbolizer
