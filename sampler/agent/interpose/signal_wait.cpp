#include "sampler/agent/interpose/signal_wait.h"

#include "sampler/agent/core/system.h"
#include "sampler/agent/interpose/directed_signal.h"
#include "sampler/agent/interpose/relay_watch.h"
#include "sampler/agent/interpose/signal_mask.h"
#include "sampler/agent/interpose/time_limit.h"
#include "sampler/agent/interpose/unseen_signal.h"

namespace sprof::agent {
namespace {

constinit NextFunction<int(const sigset_t*, siginfo_t*, const timespec*)> g_next_sigtimedwait(
    "sigtimedwait");
constinit NextFunction<int(sigset_t*)> g_next_sigpending("sigpending");

// Not noexcept: a thread may be cancelled here.
int wait_for_jobs_signal(const sigset_t* wanted, siginfo_t* signal, const timespec* timeout) {
  siginfo_t unwanted;
  if (signal == nullptr) signal = &unwanted;
  TimeLimit limit(timeout);
  for (bool is_repeat = false;; is_repeat = true) {
    const CallWatch watch;
    const int number = g_next_sigtimedwait.get()(wanted, signal, limit.left(is_repeat));
    if (number == -1 && errno == EINTR && watch.saw_only_unseen_signal()) continue;
    if (number > 0 && is_second_copy(*signal)) continue;
    if (number != kSampleSignal) return number;
    if (!claim_for_job(*signal)) continue;
    if (signal->si_code == SI_TKILL) signal->si_code = SI_USER;  // As libc reports it.
    release_held_signal();
    return number;
  }
}

}  // namespace

void prepare_signal_wait() noexcept { look_up(g_next_sigtimedwait, g_next_sigpending); }

SPROF_EXPORT int sigtimedwait(const sigset_t* wanted, siginfo_t* signal, const timespec* timeout) {
  return wait_for_jobs_signal(wanted, signal, timeout);
}

SPROF_EXPORT int sigwaitinfo(const sigset_t* wanted, siginfo_t* signal) {
  return wait_for_jobs_signal(wanted, signal, nullptr);
}

SPROF_EXPORT int sigwait(const sigset_t* wanted, int* number) {
  for (;;) {
    if (const int result = wait_for_jobs_signal(wanted, nullptr, nullptr); result > 0) {
      *number = result;
      return 0;
    }
    if (errno != EINTR) return errno;
  }
}

SPROF_EXPORT int sigpending(sigset_t* pending) noexcept {
  const int result = g_next_sigpending.get()(pending);
  if (result == 0 && has_sample_signal(*pending)) {
    set_sample_signal(*pending, discard_pending_samples());
  }
  return result;
}

}  // namespace sprof::agent
