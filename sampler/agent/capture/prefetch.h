#pragma once

#include "base/memory.h"

namespace sprof::agent {

// A sample mostly finds the caches cold, and misses that overlap cost far less than one after
// another. A prefetch never faults, whatever the address.
inline void prefetch(MemoryRange range, uint64_t step = 64) noexcept {
  constexpr uint64_t kLargestUsefulSize = 64 * kKiB;
  const uint64_t size = range.size < kLargestUsefulSize ? range.size : kLargestUsefulSize;
  const uint64_t lead = range.address % step;
  for (uint64_t offset = 0; offset < lead + size; offset += step) {
    __builtin_prefetch(to_pointer(range.address - lead + offset));
    // GCC would take a loop of nothing but prefetches for one without effect.
    asm volatile("");
  }
}

}  // namespace sprof::agent
