#include "sampler/outside/thread_stop.h"

#include <sched.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

#include <cerrno>
#include <set>

#include "base/clock.h"

namespace sprof::sampler {
namespace {

// Staying awake spares the stopped thread our wake-up.
constexpr uint64_t kSpinNs = 200 * kNsPerUs;
constexpr timespec kNap = to_timespec(50 * kNsPerUs);
// The kernel's own code for "restart, unless a signal handler runs".
constexpr long kRestartUnlessHandled = -514;

std::set<int>& latecomers() {
  static std::set<int> tids;
  return tids;
}

}  // namespace

ThreadStop::ThreadStop(int tid, uint64_t patience_ns) : tid_(tid) {
  if (latecomers().count(tid) != 0) return;
  if (::ptrace(PTRACE_SEIZE, tid, nullptr, nullptr) != 0) {
    error_ = errno;
    return;
  }
  ::ptrace(PTRACE_INTERRUPT, tid, nullptr, nullptr);
  for (const uint64_t start_ns = monotonic_ns(); check() == Progress::kPending;) {
    const uint64_t waited_ns = monotonic_ns() - start_ns;
    if (waited_ns > patience_ns) {
      latecomers().insert(tid);
      return;
    }
    waited_ns < kSpinNs ? ::sched_yield() : ::nanosleep(&kNap, nullptr);
  }
}

ThreadStop::~ThreadStop() {
  if (stopped_ && ::ptrace(PTRACE_DETACH, tid_, nullptr, static_cast<long>(signal_)) != 0) {
    latecomers().insert(tid_);  // It was killed meanwhile, and its parent waits for us to reap it.
  }
}

ThreadStop::Progress ThreadStop::check() {
  // The stop is not consumed, so that its signal is still delivered if we die.
  siginfo_t event{};
  const auto id = static_cast<id_t>(tid_);
  if (::waitid(P_PID, id, &event, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) != 0) {
    return Progress::kGone;
  }
  if (event.si_pid == 0) return Progress::kPending;
  if (event.si_code != CLD_TRAPPED) {
    ::waitid(P_PID, id, &event, WEXITED | WNOHANG | __WALL);
    return Progress::kGone;
  }
  stopped_ = true;
  signal_ = event.si_status >> 8 == 0 ? event.si_status : 0;

  user_regs_struct state{};
  if (::ptrace(PTRACE_GETREGS, tid_, nullptr, &state) != 0) return Progress::kStopped;
  registers_ = Registers::from_ptrace(state);
  const auto call = static_cast<long>(state.orig_rax);
  in_system_call_ = call >= 0;
  // The kernel restarts most calls after a stop, but not epoll_wait and a few others. Repeating
  // close or connect would be wrong.
  if (in_system_call_ && static_cast<long>(state.rax) == -EINTR && signal_ == 0 &&
      call != SYS_close && call != SYS_connect) {
    state.rax = static_cast<uint64_t>(kRestartUnlessHandled);
    ::ptrace(PTRACE_SETREGS, tid_, nullptr, &state);
  }
  return Progress::kStopped;
}

void ThreadStop::release_latecomers() {
  for (const int tid : std::set(latecomers())) {
    ThreadStop stop;
    stop.tid_ = tid;
    if (stop.check() != Progress::kPending) latecomers().erase(tid);
  }
}

void ThreadStop::wait_for_latecomers() {
  const uint64_t deadline_ns = monotonic_ns() + 5 * kNsPerSecond;
  while (!latecomers().empty() && monotonic_ns() < deadline_ns) {
    ::nanosleep(&kNap, nullptr);
    release_latecomers();
  }
}

}  // namespace sprof::sampler
