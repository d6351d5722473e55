// Stands between the job and c10's thread pool, which runs torch.jit.fork's tasks, and ATen's
// parallel loops in a build without OpenMP.
#pragma once

#include <cstdint>

namespace sprof::agent {

// The address of a function that does what `entry`, a c10::ThreadPool::run, does, and notes where
// the task was queued. Zero if there are too many. One thread at a time may call this.
[[nodiscard]] uint64_t task_pool_wrapper_for(uint64_t entry) noexcept;

}  // namespace sprof::agent
