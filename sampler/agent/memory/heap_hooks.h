#pragma once

#include "sampler/agent/core/system.h"
#include "sampler/agent/memory/size_sampler.h"

namespace sprof::agent {

SPROF_THREAD_LOCAL inline Countdown t_heap_countdown;

// Before anything else wraps libc.
void prepare_heap_hooks() noexcept;

// Starts sampling the heap and Python's small objects, if this is a Python process. Other programs'
// calls only pass through.
void watch_heap(bool is_preloaded) noexcept;

// Calls `allocate` for a block that its caller counts, so that it does not count twice.
template <typename Allocate>
void* allocate_unseen(uint64_t size, Allocate allocate) {
  const uint64_t left = t_heap_countdown.let_pass(size);
  void* const block = allocate();
  t_heap_countdown.resume(left);
  return block;
}

}  // namespace sprof::agent
