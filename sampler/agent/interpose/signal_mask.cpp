#include "sampler/agent/interpose/signal_mask.h"

#include <utility>

#include "sampler/agent/core/system.h"
#include "sampler/agent/interpose/directed_signal.h"
#include "sampler/agent/interpose/threads.h"

namespace sprof::agent {
namespace {

using MaskFunction = int(int, const sigset_t*, sigset_t*);

// What the job believes of a thread's mask.
struct View {
  bool blocks = false;
  // The other signals that were blocked when we last saw the mask change.
  uint64_t blocked_with = 0;

  // A raw system call, as Go makes, or a return from a handler changes the mask without our
  // knowledge. If that unblocked the other signals, it was meant for ours too.
  bool blocks_given(uint64_t real_mask) {
    if ((real_mask & blocked_with) != blocked_with) blocks = false;
    return blocks;
  }
};

SPROF_THREAD_LOCAL bool t_taken_over = false;
SPROF_THREAD_LOCAL bool t_holds_back = false;
SPROF_THREAD_LOCAL View t_view;
SPROF_THREAD_LOCAL View t_childs_view;
SPROF_THREAD_LOCAL long t_child_pid = 0;
constinit NextFunction<MaskFunction> g_next_pthread_sigmask("pthread_sigmask");
constinit NextFunction<MaskFunction> g_next_sigprocmask("sigprocmask");

uint64_t real_mask() { return change_signal_mask(SIG_BLOCK, 0); }

// A child of vfork has its own mask, but its parent's variables.
View& own_view() {
  const long pid = system_call(SYS_getpid);
  const bool is_child = pid != g_own_pid;
  if (std::exchange(t_child_pid, pid) != pid && is_child) t_childs_view = t_view;
  return is_child ? t_childs_view : t_view;
}

void resume_sampling() {
  if (!t_holds_back || !is_own_process()) return;
  const uint64_t mask = change_signal_mask(SIG_SETMASK, ~0ULL);
  ThreadSampler* sampler = own_sampler();
  if (std::exchange(t_holds_back, false) && sampler != nullptr) {
    sampler->suspend();  // A forked child has been restarted meanwhile.
    expect_samples(true);
    sampler->resume();
  }
  change_signal_mask(SIG_SETMASK, mask);
}

void make_pending(const siginfo_t& signal) {
  const long pid = system_call(SYS_getpid);
  if (signal.si_code == SI_TKILL) {
    system_call(SYS_rt_tgsigqueueinfo, pid, system_call(SYS_gettid), kSampleSignal, &signal);
  } else if (system_call(SYS_rt_sigqueueinfo, pid, kSampleSignal, &signal) != 0) {
    system_call(SYS_kill, pid, kSampleSignal);
  }
}

int change_mask(MaskFunction* change, int how, const sigset_t* wanted, sigset_t* previous) {
  if (!t_taken_over) return change(how, wanted, previous);
  View& view = own_view();
  const bool blocked_before = view.blocks && view.blocks_given(real_mask());
  sigset_t real;
  bool unblocks = false;
  if (wanted != nullptr) {
    real = *wanted;
    const bool named = has_sample_signal(real);
    if (how != SIG_UNBLOCK) set_sample_signal(real, false);
    unblocks = how == SIG_SETMASK || (how == SIG_UNBLOCK && named);
    // Set first: a signal that was held back arrives before the call returns.
    if (how == SIG_SETMASK || named) view.blocks = named && how != SIG_UNBLOCK;
    view.blocked_with = 0;
  }
  const int result = change(how, wanted != nullptr ? &real : nullptr, previous);
  if (result != 0) {
    view.blocks = blocked_before;
  } else if (previous != nullptr && blocked_before) {
    set_sample_signal(*previous, true);
  }
  if (view.blocks) view.blocked_with = real_mask() & ~kSampleSignalBit;
  if (unblocks && t_holds_back && (real_mask() & kSampleSignalBit) == 0) resume_sampling();
  return result;
}

}  // namespace

void prepare_signal_mask() noexcept { look_up(g_next_pthread_sigmask, g_next_sigprocmask); }

void take_over_mask(uint64_t mask) noexcept {
  t_view = {(mask & kSampleSignalBit) != 0, mask & ~kSampleSignalBit};
  t_taken_over = true;
  change_signal_mask(SIG_SETMASK, mask & ~kSampleSignalBit);
}

int change_job_mask(int how, const sigset_t* wanted, sigset_t* previous) noexcept {
  return change_mask(g_next_sigprocmask.get(), how, wanted, previous);
}

bool job_blocks_sample_signal(uint64_t mask) noexcept { return own_view().blocks_given(mask); }

void hold_back_signal(const siginfo_t& signal, ucontext_t& context) noexcept {
  set_sample_signal(context.uc_sigmask, true);
  if (ThreadSampler* sampler = own_sampler(); sampler != nullptr && is_own_process()) {
    t_holds_back = true;
    sampler->suspend();
    discard_pending_samples();
    expect_samples(false);
  }
  make_pending(signal);
}

void release_held_signal(ucontext_t& context) noexcept {
  if (!t_holds_back) return;
  if (own_view().blocks) set_sample_signal(context.uc_sigmask, false);
  resume_sampling();
}

void release_held_signal() noexcept {
  if (!t_holds_back) return;
  resume_sampling();
  if (own_view().blocks) change_signal_mask(SIG_UNBLOCK, kSampleSignalBit);
}

bool discard_pending_samples() noexcept {
  constexpr timespec kNoWait{};
  siginfo_t signal{};
  while (system_call(SYS_rt_sigtimedwait, &kSampleSignalBit, &signal, &kNoWait,
                     sizeof(kSampleSignalBit)) == kSampleSignal) {
    if (!claim_for_job(signal)) continue;
    make_pending(signal);
    return true;
  }
  return false;
}

InheritedMask::InheritedMask() noexcept {
  if (!t_taken_over) return;
  if (View& view = own_view(); view.blocks && view.blocks_given(real_mask())) {
    blocked_here_ = (change_signal_mask(SIG_BLOCK, kSampleSignalBit) & kSampleSignalBit) == 0;
  }
}

InheritedMask::~InheritedMask() {
  if (blocked_here_) change_signal_mask(SIG_UNBLOCK, kSampleSignalBit);
}

SPROF_EXPORT int pthread_sigmask(int how, const sigset_t* wanted, sigset_t* previous) noexcept {
  return change_mask(g_next_pthread_sigmask.get(), how, wanted, previous);
}

SPROF_EXPORT int sigprocmask(int how, const sigset_t* wanted, sigset_t* previous) noexcept {
  return change_job_mask(how, wanted, previous);
}

}  // namespace sprof::agent
