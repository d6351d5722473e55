#pragma once

#include "sampler/agent/thread_sampler.h"

namespace sprof::agent {

// Starts sampling the calling thread, which is the first, and every thread created from now on.
void start_sampling_threads() noexcept;

// In a forked child, restarts sampling of the one thread that it has.
void restart_thread_after_fork() noexcept;

// Both are null if the calling thread is not sampled. Async-signal-safe.
[[nodiscard]] StartedRegions* own_started_regions() noexcept;
[[nodiscard]] ThreadSampler* own_sampler() noexcept;

}  // namespace sprof::agent
