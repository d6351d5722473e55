#pragma once

#include <string>

#include "sampler/protocol/gpu_messages.h"

namespace sprof::sampler {

// What is missing, and how to get it. `detail` holds the words of the call that failed.
[[nodiscard]] std::string describe_problem(gpu::Problem problem, uint64_t value,
                                           std::string_view detail);

}  // namespace sprof::sampler
