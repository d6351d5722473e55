// Reaches the threads that were there before the recording, without interrupting a system call.
//
// Each gets a timer on its own CPU clock. That signals it as it returns to its code after its next
// tick, and it then sets up its own sampling. One that sleeps is left to the recorder's looks.
#pragma once

namespace sprof::agent {

// These two are for one thread at a time.
void invite_other_threads() noexcept;
void withdraw_invitations() noexcept;
// In a forked child, which has none of the timers.
void forget_invitations() noexcept;

}  // namespace sprof::agent
