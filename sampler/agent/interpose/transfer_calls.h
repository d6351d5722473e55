// Wraps the calls that wait until all their data has moved, so that a signal of which the job sees
// nothing does not cut them short.
#pragma once

namespace sprof::agent {

// Looks up the wrapped functions, which is not safe later in a signal handler.
void prepare_transfer_calls() noexcept;

}  // namespace sprof::agent
