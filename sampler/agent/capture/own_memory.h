#pragma once

#include "base/memory.h"

namespace sprof::agent {

// Reads this process's memory. Linux does the copying, so a bad pointer gives an error where
// it would have raised SIGSEGV, whose handler belongs to the job.
class OwnMemory final : public Memory {
 public:
  // `tid` is the calling thread's.
  explicit OwnMemory(long tid) noexcept : tid_(tid) {}

  // For a range that is known to be readable and that only this thread would unmap.
  void read_directly(MemoryRange range) noexcept { readable_ = range; }

  size_t gather(std::span<const MemoryRange> ranges, void* out) noexcept override;

 private:
  long tid_;
  MemoryRange readable_{};
};

}  // namespace sprof::agent
