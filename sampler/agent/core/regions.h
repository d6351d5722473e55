// The agent's side of sprof's Python package.
#pragma once

#include "sampler/protocol/region_board.h"

namespace sprof::agent {

// Where a thread of this process keeps the RegionId of its open regions.
[[nodiscard]] uint64_t region_address_of(uint64_t pthread) noexcept;

// Of the calling thread. Async-signal-safe.
[[nodiscard]] RegionId own_region() noexcept;

// A forked child keeps its parent's names, but not its counts or its pause.
void inherit_regions(const RegionBoard& parents, RegionBoard& own) noexcept;

}  // namespace sprof::agent
