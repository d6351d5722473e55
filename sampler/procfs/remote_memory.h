#pragma once

#include <sys/uio.h>

#include "base/memory.h"

namespace sprof::sampler {

// Reads another process's memory, without stopping it.
class RemoteMemory final : public Memory {
 public:
  // Any of its living threads will do.
  explicit RemoteMemory(int tid) : tid_(tid) {}

  size_t gather(std::span<const MemoryRange> ranges, void* out) noexcept override {
    iovec local{out, 0};
    for (const MemoryRange& range : ranges) local.iov_len += range.size;
    if (local.iov_len == 0) return 0;
    const ssize_t size = ::process_vm_readv(
        tid_, &local, 1, reinterpret_cast<const iovec*>(ranges.data()), ranges.size(), 0);
    return size > 0 ? static_cast<size_t>(size) : 0;
  }

 private:
  int tid_;
};

}  // namespace sprof::sampler
