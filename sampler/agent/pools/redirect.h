#pragma once

#include "base/memory.h"

namespace sprof::agent {

// Points the slots through which the job's binaries start OpenMP teams, or hand work to a thread
// pool, at our wrappers.
//
// No symbol is interposed. Each slot keeps the function that the loader chose for it, so scopes,
// versions and several runtimes need no thought, and dlsym finds what it would without us.
//
// Async-signal-safe. The caller sees to it that no other thread is in here, and that the binaries
// of this generation stay loaded.
void redirect_parallel_calls(Memory& memory, uint64_t generation) noexcept;

}  // namespace sprof::agent
