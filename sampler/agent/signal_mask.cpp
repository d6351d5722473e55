#include "sampler/agent/signal_mask.h"

#include "sampler/agent/system.h"

namespace sprof::agent {
namespace {

using MaskFunction = int(int, const sigset_t*, sigset_t*);

SPROF_THREAD_LOCAL bool t_taken_over = false;
SPROF_THREAD_LOCAL bool t_job_blocks = false;
// The other signals that were blocked when we last saw the mask change.
SPROF_THREAD_LOCAL uint64_t t_blocked_with = 0;
constinit NextFunction<MaskFunction> g_next_pthread_sigmask("pthread_sigmask");
constinit NextFunction<MaskFunction> g_next_sigprocmask("sigprocmask");

uint64_t real_mask() { return change_signal_mask(SIG_BLOCK, 0); }

int change_mask(MaskFunction* change, int how, const sigset_t* wanted, sigset_t* previous) {
  if (!t_taken_over) return change(how, wanted, previous);
  const bool blocked_before = job_blocks_sample_signal();
  sigset_t real;
  if (wanted != nullptr) {
    real = *wanted;
    const bool named = ::sigismember(wanted, kSampleSignal) == 1;
    if (how != SIG_UNBLOCK) ::sigdelset(&real, kSampleSignal);
    // Set first: a signal that was held back arrives before the call returns.
    if (how == SIG_SETMASK || named) t_job_blocks = named && how != SIG_UNBLOCK;
    t_blocked_with = 0;
  }
  const int result = change(how, wanted != nullptr ? &real : nullptr, previous);
  if (result != 0) {
    t_job_blocks = blocked_before;
  } else if (previous != nullptr && blocked_before) {
    ::sigaddset(previous, kSampleSignal);
  }
  if (t_job_blocks) t_blocked_with = real_mask() & ~kSampleSignalBit;
  return result;
}

}  // namespace

void prepare_signal_mask() noexcept {
  g_next_pthread_sigmask.get();
  g_next_sigprocmask.get();
}

void unblock_sample_signal(bool job_blocks) noexcept {
  t_job_blocks = job_blocks;
  t_taken_over = true;
  t_blocked_with = real_mask() & ~kSampleSignalBit;
  change_signal_mask(SIG_UNBLOCK, kSampleSignalBit);
}

bool job_blocks_sample_signal() noexcept {
  if (!t_taken_over) return (real_mask() & kSampleSignalBit) != 0;
  return t_job_blocks && job_blocks_sample_signal(real_mask());
}

// A raw system call, as Go makes, or a return from a handler changes the mask without our
// knowledge. If that unblocked the other signals, it was meant for ours too.
bool job_blocks_sample_signal(uint64_t mask) noexcept {
  if ((mask & t_blocked_with) != t_blocked_with) t_job_blocks = false;
  return t_job_blocks;
}

void hold_back_signal(const siginfo_t& signal, ucontext_t& context) noexcept {
  ::sigaddset(&context.uc_sigmask, kSampleSignal);
  const long pid = system_call(SYS_getpid);
  if (signal.si_code == SI_TKILL) {
    system_call(SYS_rt_tgsigqueueinfo, pid, system_call(SYS_gettid), kSampleSignal, &signal);
  } else if (system_call(SYS_rt_sigqueueinfo, pid, kSampleSignal, &signal) != 0) {
    system_call(SYS_kill, pid, kSampleSignal);
  }
}

void restore_job_mask() noexcept {
  if (job_blocks_sample_signal()) change_signal_mask(SIG_BLOCK, kSampleSignalBit);
}

void resume_mask_takeover() noexcept {
  if (t_taken_over && t_job_blocks) change_signal_mask(SIG_UNBLOCK, kSampleSignalBit);
}

SPROF_EXPORT int pthread_sigmask(int how, const sigset_t* wanted, sigset_t* previous) noexcept {
  return change_mask(g_next_pthread_sigmask.get(), how, wanted, previous);
}

SPROF_EXPORT int sigprocmask(int how, const sigset_t* wanted, sigset_t* previous) noexcept {
  return change_mask(g_next_sigprocmask.get(), how, wanted, previous);
}

}  // namespace sprof::agent
