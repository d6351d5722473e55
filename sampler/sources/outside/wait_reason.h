#pragma once

#include <string_view>

#include "sampler/sources/outside/thread_probe.h"

namespace sprof::sampler {

// One of the names in recording::wait. `gil` is the address of the thread's GIL, or zero.
[[nodiscard]] std::string_view wait_reason(int tid, const BlockedAt& at, char state, uint64_t gil);

}  // namespace sprof::sampler
