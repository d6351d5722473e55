#pragma once

#include "sampler/agent/protocol.h"
#include "sampler/python/stack_walker.h"
#include "sampler/replay_memory.h"

namespace sprof::agent {

constexpr size_t kMaxStackPages = kMaxStackCopy / kPageSize + 1;

struct ThreadIdentity {
  long tid = 0;
  uint64_t pthread = 0;
  MemoryRange stack{};
};

struct CaptureRequest {
  SampleCause cause;
  uint64_t weight;
  const Registers& registers;
  std::span<const uint64_t> kernel_chain{};
};

// Copies an interrupted thread's registers, stack and Python frames into the ring, or counts the
// sample as lost.
//
// Async-signal-safe: the thread may hold the malloc lock, the loader lock or the GIL. Not
// reentrant: each thread has its own, and signals are blocked while it runs.
class Capturer {
 public:
  void capture(const ThreadIdentity& thread, const CaptureRequest& request) noexcept;

 private:
  uint32_t samples_ = 0;
  python::ThreadStateFinder finder_;
  std::array<MemoryRange, kMaxStackPages> probes_;
  ReplayMemory replay_;
  python::StackWalker walker_;
};

// For a forked child, whose recorder knows nothing of it yet.
void forget_described_code() noexcept;

[[nodiscard]] ThreadName own_thread_name() noexcept;

}  // namespace sprof::agent
