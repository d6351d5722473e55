#pragma once

#include <string>
#include <vector>

#include "sampler/protocol/messages.h"

namespace sprof::sampler {

// Our own environment, changed so that every dynamic program started in it loads the agent.
// Throws Error if the agent is not installed beside this program.
[[nodiscard]] std::vector<std::string> agent_environment(const agent::Config& config);

}  // namespace sprof::sampler
