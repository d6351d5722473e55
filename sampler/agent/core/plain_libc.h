// The linker sends the agent's calls of memcpy and its kin here, and they go on to libc's own.
// A sanitizer's replacements would report our copy of a stack as the job's bug, and a faked clock
// would spoil our times.
#pragma once

namespace sprof::agent {

// Looks the functions up, which is not safe later in a signal handler.
void prepare_plain_libc() noexcept;

}  // namespace sprof::agent
