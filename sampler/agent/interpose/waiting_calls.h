// Wraps the waits that no handler's SA_RESTART restarts, so that they go on after a signal of which
// the job sees nothing.
#pragma once

namespace sprof::agent {

// Looks up the wrapped functions, which is not safe later in a signal handler.
void prepare_waiting_calls() noexcept;

}  // namespace sprof::agent
