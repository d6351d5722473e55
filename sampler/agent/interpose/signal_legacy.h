// The signal interfaces of System V and BSD. Inside libc they reach Linux without passing our
// wrappers, so where they concern the sampling signal they are put in terms of those.
#pragma once

namespace sprof::agent {

// Looks up the wrapped functions, which is not safe later in a signal handler.
void prepare_signal_legacy() noexcept;

}  // namespace sprof::agent
