// Stands between the job and its OpenMP runtimes, to learn whose region a worker is running.
#pragma once

#include "base/registers.h"
#include "sampler/agent/parallel_links.h"
#include "sampler/agent/region_board.h"

namespace sprof::agent {

struct ThreadIdentity;
struct ParallelRegion;

// A worker's part in a region.
struct Share {
  const ParallelRegion* region = nullptr;
  uint64_t entry_address = 0;  // On the worker's stack. The frames of the share lie below.
};

// A region cannot close while a worker is inside its share. Until then this stands still, and so
// does the owner's stack from the frame that opened it to the root.
struct ParallelRegion {
  uint64_t function;
  const void* arguments;
  size_t argument_count;
  const ThreadIdentity* owner;
  Share owners_share;  // If the owner is itself a worker.
  RegionId named_region;
  Registers registers;  // The owner's, in that frame.
};

// Room for a thread's regions whose opening call has returned, by runtime and level of nesting.
using StartedRegions = std::array<std::array<ParallelRegion, 2>, 4>;

// These two are about the calling thread, and are async-signal-safe.
[[nodiscard]] Share own_share() noexcept;
// Whether it has done its part of a region, or of a construct in one, and waits for the others.
[[nodiscard]] bool waits_for_team() noexcept;

// For a forked child, where the owner does not exist.
void forget_share() noexcept;

// The address of a function that does what `entry` does, and notes the region. Zero if there are
// too many. A kGnuStart needs its runtime's `get_level`. One thread at a time may call this.
[[nodiscard]] uint64_t wrapper_for(uint64_t entry, OpenMpCall call, uint64_t get_level) noexcept;

}  // namespace sprof::agent
