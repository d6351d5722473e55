#pragma once

#include <string>
#include <vector>

#include "sampler/agent/protocol.h"

namespace sprof::sampler {

constexpr std::string_view kAgentFileName = "libsprof-agent.so";

// Where one of our libraries belongs, relative to this program.
[[nodiscard]] std::string installed_path(std::string_view library);

// Our own environment, changed so that every dynamic program started in it loads the agent.
// Throws Error if the agent is not installed beside this program.
[[nodiscard]] std::vector<std::string> agent_environment(const agent::Config& config);

}  // namespace sprof::sampler
