#pragma once

#include <string_view>

namespace sprof::agent {

constexpr std::string_view kAgentFileName = "libsprof-agent.so";

// How LD_PRELOAD names the agent within sprof's folder of libraries. Any program may inherit that
// variable, so the name must suit every loader. glibc's expands it, and for a 32-bit program finds
// an empty library. musl's takes it as it is, finds nothing, and says nothing. A shell or
// make that expands it to nothing arrives at the agent too.
constexpr std::string_view kPreloadedAgent = "${PLATFORM}/libsprof-agent.so";

}  // namespace sprof::agent
