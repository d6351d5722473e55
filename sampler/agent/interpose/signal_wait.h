// Keeps samples out of sigwait and its kin. One can be pending wherever the signal is really
// blocked: in a handler of the job's, or after a system call that libc knows nothing of.
#pragma once

namespace sprof::agent {

// Looks up the wrapped functions, which is not safe later in a signal handler.
void prepare_signal_wait() noexcept;

}  // namespace sprof::agent
