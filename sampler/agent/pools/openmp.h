// Stands between the job and its OpenMP runtimes, to learn whose work a worker is doing.
#pragma once

#include "sampler/agent/pools/team_work.h"
#include "sampler/protocol/parallel_links.h"

namespace sprof::agent {

// The address of a function that does what `entry` does, and notes the team's work. Zero if there
// are too many. A kGnuStart needs its runtime's `get_level`. One thread at a time may call this.
[[nodiscard]] uint64_t openmp_wrapper_for(uint64_t entry, ParallelCall call,
                                          uint64_t get_level) noexcept;

}  // namespace sprof::agent
