#include "sampler/sources/outside/thread_stop.h"

#include <sched.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include <cerrno>
#include <set>

#include "sampler/sources/outside/call_repair_x86_64.h"

namespace sprof::sampler {
namespace {

// Staying awake spares the stopped thread our wake-up.
constexpr uint64_t kSpinNs = 200 * kNsPerUs;
constexpr timespec kNap = to_timespec(50 * kNsPerUs);
constexpr uint64_t kLongWaitNs = 100 * kNsPerMs;
constexpr timespec kLongNap = to_timespec(5 * kNsPerMs);

std::set<int>& latecomers() {
  static std::set<int> tids;
  return tids;
}

void change_quit_mask(int how) {
  sigset_t quit;
  ::sigemptyset(&quit);
  ::sigaddset(&quit, ThreadStop::kQuitSignal);
  ::sigprocmask(how, &quit, nullptr);
}

}  // namespace

ThreadStop::ThreadStop(int tid, uint64_t patience_ns) : tid_(tid) {
  if (latecomers().count(tid) != 0) return;
  change_quit_mask(SIG_BLOCK);
  if (::ptrace(PTRACE_SEIZE, tid, nullptr, nullptr) == 0) {
    interrupt(patience_ns);
  } else {
    error_ = errno;
  }
  if (!has_latecomers()) change_quit_mask(SIG_UNBLOCK);
}

void ThreadStop::interrupt(uint64_t patience_ns) {
  ::ptrace(PTRACE_INTERRUPT, tid_, nullptr, nullptr);
  for (const uint64_t start_ns = monotonic_ns(); check() == Progress::kPending;) {
    const uint64_t waited_ns = monotonic_ns() - start_ns;
    if (waited_ns > patience_ns) {
      latecomers().insert(tid_);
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
  repair_call(tid_, state);
  registers_ = as_the_job_left_them(tid_, Registers::from_ptrace(state));
  in_system_call_ = static_cast<long>(state.orig_rax) >= 0;
  return Progress::kStopped;
}

void ThreadStop::release_latecomers() {
  if (!has_latecomers()) return;
  for (const int tid : std::set(latecomers())) {
    ThreadStop stop;
    stop.tid_ = tid;
    if (stop.check() != Progress::kPending) latecomers().erase(tid);
  }
  if (!has_latecomers()) change_quit_mask(SIG_UNBLOCK);
}

void ThreadStop::wait_for_latecomers(uint64_t patience_ns) {
  for (const uint64_t start_ns = monotonic_ns(); has_latecomers();) {
    const uint64_t waited_ns = monotonic_ns() - start_ns;
    if (waited_ns > patience_ns) return;
    ::nanosleep(waited_ns < kLongWaitNs ? &kNap : &kLongNap, nullptr);
    release_latecomers();
  }
}

bool ThreadStop::has_latecomers() { return !latecomers().empty(); }

void ThreadStop::accept_quit_signal() {
  std::signal(kQuitSignal, SIG_DFL);
  change_quit_mask(SIG_UNBLOCK);
}

}  // namespace sprof::sampler
