// Keeps the sampling signal deliverable in threads that block it, as many block every signal. The
// job still sees the mask that it set. Otherwise those threads would go unsampled, and a pending
// sample would surface in sigwait or interrupt ppoll.
#pragma once

#include <csignal>
#include <cstdint>

namespace sprof::agent {

// Looks up the wrapped functions, which is not safe later in a signal handler.
void prepare_signal_mask() noexcept;

// Gives the calling thread this mask as far as the job can tell, with the sampling signal let in.
void take_over_mask(uint64_t mask) noexcept;

// sigprocmask, as the job sees it.
int change_job_mask(int how, const sigset_t* wanted, sigset_t* previous) noexcept;

// In the handler, given the interrupted code's real mask.
[[nodiscard]] bool job_blocks_sample_signal(uint64_t mask) noexcept;

// In the handler, for a signal that was sent to the job while the job believes it blocked: makes
// that true, and leaves the signal pending. The thread is not sampled until it is released.
void hold_back_signal(const siginfo_t& signal, ucontext_t& context) noexcept;
// For when the job has taken its signal: in the handler, and outside it.
void release_held_signal(ucontext_t& context) noexcept;
void release_held_signal() noexcept;

// Leaves the sampling signal pending only if it is the job's, and returns whether it is.
bool discard_pending_samples() noexcept;

// New threads and programs inherit the real mask. While this lives, that is the job's.
class InheritedMask {
 public:
  InheritedMask() noexcept;
  InheritedMask(const InheritedMask&) = delete;
  InheritedMask& operator=(const InheritedMask&) = delete;
  ~InheritedMask();

 private:
  bool blocked_here_ = false;
};

}  // namespace sprof::agent
