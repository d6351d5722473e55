// Tells the job's processes on a GPU from the rest.
#pragma once

#include <functional>
#include <span>

#include "sampler/gpu/nvml/messages.h"

namespace sprof::sampler {

// Whether it descends from this process, or works for the job as the MPS server does.
[[nodiscard]] bool is_the_jobs(uint32_t pid);

// Fills in the state's fields about processes. At least `users` of those listed are the job's. In
// a container their pids may be the host's, and then the busiest are taken for them.
void count_neighbours(recording::DeviceState& state, std::span<const nvml::Process> listed,
                      size_t users, const std::function<bool(uint32_t pid)>& is_own);

}  // namespace sprof::sampler
