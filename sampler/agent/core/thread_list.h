// What the sampled threads of a process know of one another. All of it is async-signal-safe.
#pragma once

#include <atomic>
#include <span>

#include "base/memory.h"
#include "sampler/agent/core/system.h"

namespace sprof::agent {

class ThreadSampler;

// Taken by setting `pthread`. `stack_size` is set last and cleared first.
struct ListedThread {
  std::atomic<uint64_t> pthread;
  std::atomic<uint64_t> stack_address;
  std::atomic<uint64_t> stack_size;
  std::atomic<uint32_t> tid;
  // Another thread may stop the sampler, so whoever uses it holds `is_busy`.
  std::atomic<ThreadSampler*> sampler;
  std::atomic<bool> is_busy;
  // Of its last sample in OpenBLAS.
  std::atomic<uint64_t> blas_call_ns;
  std::atomic<uint64_t> blas_call_sp;
};

template <typename Use>
void use_alone(ListedThread& thread, Use use) {
  constexpr timespec kMoment{0, 20'000};
  while (thread.is_busy.exchange(true)) system_call(SYS_nanosleep, &kMoment, nullptr);
  use();
  thread.is_busy.store(false);
}

// A thread that finds no room is sampled all the same.
void list_own_thread(MemoryRange stack) noexcept;
void unlist_own_thread() noexcept;
// For a forked child.
void unlist_other_threads() noexcept;

// Null if it found no room.
[[nodiscard]] ListedThread* own_listing() noexcept;
// Free entries too, which are all zero.
[[nodiscard]] std::span<ListedThread> listed_threads() noexcept;

}  // namespace sprof::agent
