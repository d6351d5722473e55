#pragma once

#include "sampler/memory.h"

namespace sprof::agent {

// Reads this process's memory. The kernel does the copying, so a bad pointer gives an error where
// it would have raised SIGSEGV, whose handler belongs to the job.
class OwnMemory final : public Memory {
 public:
  // `tid` is the calling thread's. `readable` is known to be mapped, and is read directly.
  OwnMemory(long tid, MemoryRange readable) noexcept : tid_(tid), readable_(readable) {}

  size_t gather(std::span<const MemoryRange> ranges, void* out) noexcept override;

 private:
  long tid_;
  MemoryRange readable_;
};

}  // namespace sprof::agent
