// Tells the recorder what Python calls this thread. Both are async-signal-safe, and are called with
// the sampling signal blocked.
#pragma once

#include "sampler/cpython/stack_walker.h"

namespace sprof::agent {

// For a thread that is starting, as it may end before its first sample. `argument` is its
// function's.
void send_first_python_name(long tid, const void* argument) noexcept;

// With each sample. `routine` is for reads that every sample repeats.
void send_changed_python_name(long tid, Memory& routine, Memory& memory,
                              const python::Stack& stack) noexcept;

}  // namespace sprof::agent
