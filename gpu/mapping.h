#pragma once

#include <sys/mman.h>

#include <cstddef>

namespace sprof::gpu {

// Zeroed memory that leaves the job's heap alone, and is resident only where it is written. A
// forked child gets no copy of what is in it. Null on failure.
[[nodiscard]] inline void* map_zeros(size_t size) noexcept {
  void* memory = ::mmap(nullptr, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  ::madvise(memory, size, MADV_NOHUGEPAGE);
  ::madvise(memory, size, MADV_WIPEONFORK);
  return memory;
}

}  // namespace sprof::gpu
