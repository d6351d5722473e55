// Keeps the agent's memory out of mlockall. It is larger than the usual `ulimit -l`, so the job's
// call, or its later mappings, would fail.
#pragma once

#include <cstddef>

namespace sprof::agent {

// For all of the agent's own memory. Null on failure.
std::byte* map_memory(size_t size, int protection, int flags, long fd = -1) noexcept;

}  // namespace sprof::agent
