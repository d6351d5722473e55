#pragma once

#include "sampler/agent/capture/blas_callers.h"
#include "sampler/agent/capture/own_memory.h"
#include "sampler/agent/capture/work_share.h"
#include "sampler/cpython/backward_finder.h"
#include "sampler/cpython/replay_memory.h"
#include "sampler/cpython/stack_walker.h"
#include "sampler/protocol/messages.h"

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
  std::span<const uint64_t> system_chain{};
  uint64_t cpu_ns = 0;
  bool by_tick = false;
  uint64_t anchor = 0;
};

// Copies an interrupted thread's registers, stack and Python frames into the ring, or counts the
// sample as lost. The stacks of the threads that it works for go before it, outermost first.
//
// Async-signal-safe: the thread may hold the malloc lock, the loader lock or the GIL. Not
// reentrant: each thread has its own, and signals are blocked while it runs.
class Capturer {
 public:
  // Returns whether it was sent.
  bool capture(const ThreadIdentity& thread, const CaptureRequest& request) noexcept;
  // Whether the calling thread may be one of autograd's.
  [[nodiscard]] bool has_autograd_name() noexcept;
  // Of the Python frames and the region of the thread that it works for; zero if there is none.
  [[nodiscard]] uint64_t hash_backward_caller(const ThreadIdentity& thread) noexcept;
  // For a task that the calling thread queues. Nothing if it has no Python frames.
  [[nodiscard]] std::optional<TaskOrigin> find_origin(const ThreadIdentity& thread) noexcept;

 private:
  static constexpr size_t kMaxNesting = 4;

  struct OwnerFinder {
    uint64_t pthread = 0;
    python::ThreadStateFinder finder;

    python::ThreadStateFinder& of(uint64_t owner) noexcept;
  };

  ThreadName check_name() noexcept;
  MemoryRange open_stack(OwnMemory& memory, const ThreadIdentity& thread, uint64_t sp) noexcept;
  python::Stack walk(OwnMemory& memory, python::ThreadStateFinder& finder, uint64_t pthread,
                     MemoryRange live) noexcept;
  // These return whether an owner was sent.
  bool send_owners(OwnMemory& memory, const ThreadIdentity& thread, Share share) noexcept;
  bool send_team_owner(OwnMemory& memory, long tid, const TeamWork& team_work, size_t depth,
                       bool has_owner) noexcept;
  bool send_backward_caller(OwnMemory& memory, long tid, uint64_t worker) noexcept;
  bool send_task_origin(OwnMemory& memory, long tid, const TaskOrigin& origin) noexcept;
  bool send_blas_callers(OwnMemory& memory, const ThreadIdentity& thread,
                         const Registers& registers, uint64_t now_ns) noexcept;

  uint32_t samples_ = 0;
  bool has_autograd_name_ = false;
  std::array<OwnerFinder, kMaxNesting + 1> owner_finders_;
  python::ThreadStateFinder finder_;
  std::array<MemoryRange, kMaxStackPages> probes_;
  ReplayMemory replay_;
  python::StackWalker walker_;
  // Made on first use, so that other threads never touch its pages.
  std::optional<python::BackwardFinder> backward_finder_;
  BlasCallerFinder blas_finder_;
};

// For a forked child, whose recorder knows nothing of it yet.
void forget_described_code() noexcept;

[[nodiscard]] ThreadName own_thread_name() noexcept;

}  // namespace sprof::agent
