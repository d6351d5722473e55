#pragma once

#include <tsl/robin_map.h>

#include <cstdint>
#include <utility>

namespace sprof {

// Spreads keys such as aligned addresses, which std::hash leaves as they are.
struct IntHash {
  size_t operator()(uint64_t key) const noexcept {
    const __uint128_t product = static_cast<__uint128_t>(key) * 0x9e3779b97f4a7c15ULL;
    return static_cast<size_t>(product) ^ static_cast<size_t>(product >> 64);
  }
  size_t operator()(const std::pair<uint64_t, uint64_t>& key) const noexcept {
    return (*this)((*this)(key.first) + key.second);
  }
};

// Flat hash maps for hot paths. An insertion invalidates references to values.
template <typename Value>
using IntMap = tsl::robin_map<uint64_t, Value, IntHash>;
template <typename Value>
using IntPairMap = tsl::robin_map<std::pair<uint64_t, uint64_t>, Value, IntHash>;

[[nodiscard]] constexpr uint64_t pack(uint32_t high, uint32_t low) noexcept {
  return (uint64_t{high} << 32) | low;
}

}  // namespace sprof
