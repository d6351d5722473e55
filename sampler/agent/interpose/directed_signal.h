// Linux drops a signal to a thread that has the same one pending, so a sample could swallow
// a SIGURG that the job sends with pthread_kill. The sender therefore notes that the thread is owed
// one, and sends a mere reminder. Whichever arrives, that or a sample, settles the debt once.
#pragma once

#include <csignal>

namespace sprof::agent {

// Looks up the wrapped functions, which is not safe later in a signal handler.
void prepare_directed_signal() noexcept;

// Says whether samples may arrive on the calling thread, and forgets what it was owed.
void expect_samples(bool expected) noexcept;

// Whether a SIGURG that the calling thread has taken is the job's. If it stands for one that was
// owed, it is rewritten to be that.
[[nodiscard]] bool claim_for_job(siginfo_t& signal) noexcept;

}  // namespace sprof::agent
