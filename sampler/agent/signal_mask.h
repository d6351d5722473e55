// Keeps the sampling signal deliverable in threads that block it, as many block every signal. The
// job still sees the mask that it set. Otherwise those threads would go unsampled, and a pending
// sample would surface in sigwait or interrupt ppoll.
#pragma once

#include <csignal>
#include <cstdint>

namespace sprof::agent {

// Looks up the wrapped functions, which is not safe later in a signal handler.
void prepare_signal_mask() noexcept;

// Takes over the calling thread's mask. `job_blocks` is what the job will be told.
void unblock_sample_signal(bool job_blocks) noexcept;

[[nodiscard]] bool job_blocks_sample_signal() noexcept;
// In the handler, given the interrupted code's real mask.
[[nodiscard]] bool job_blocks_sample_signal(uint64_t mask) noexcept;

// In the handler, for a signal that was sent to the job while the job believes it blocked: makes
// that true, and leaves the signal pending.
void hold_back_signal(const siginfo_t& signal, ucontext_t& context) noexcept;

// The mask outlives exec, so for that call the real one must be the job's.
void restore_job_mask() noexcept;
void resume_mask_takeover() noexcept;

}  // namespace sprof::agent
