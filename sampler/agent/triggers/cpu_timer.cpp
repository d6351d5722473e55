#include "sampler/agent/triggers/cpu_timer.h"

#include "base/clock.h"
#include "sampler/agent/core/system.h"

namespace sprof::agent {
namespace {

constexpr clockid_t kThreadTotalClock = thread_clock(0, ThreadClock::kTotal);
constexpr clockid_t kThreadUserClock = thread_clock(0, ThreadClock::kUser);
constexpr int kCookie = 0x73707266;
constexpr int kInvitationCookie = 0x73707269;

uint64_t read_clock(clockid_t clock) {
  timespec time{};
  system_call(SYS_clock_gettime, clock, &time);
  return to_ns(time);
}

}  // namespace

int CpuTimer::create(long tid) noexcept { return create(tid, kThreadTotalClock, kCookie); }

bool CpuTimer::invite(long tid) noexcept {
  constexpr itimerspec kOnce{{}, {0, 1}};
  return create(tid, thread_clock(static_cast<uint32_t>(tid), ThreadClock::kTotal),
                kInvitationCookie) == 0 &&
         system_call(SYS_timer_settime, id_, 0, &kOnce, nullptr) == 0;
}

int CpuTimer::create(long tid, clockid_t clock, int cookie) noexcept {
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = kSampleSignal;
  event.sigev_value.sival_int = cookie;
  event._sigev_un._tid = static_cast<pid_t>(tid);
  const long result = system_call(SYS_timer_create, clock, &event, &id_);
  if (result != 0) id_ = -1;
  return static_cast<int>(-result);
}

void CpuTimer::arm(uint64_t ns) const noexcept {
  // Well under any tick. Each signal then sets the next expiry before the next tick.
  constexpr uint64_t kIntervalNs = 100 * kNsPerUs;
  const itimerspec schedule{to_timespec(kIntervalNs), to_timespec(ns)};
  if (id_ >= 0) system_call(SYS_timer_settime, id_, 0, &schedule, nullptr);
}

void CpuTimer::destroy() noexcept {
  if (id_ >= 0) system_call(SYS_timer_delete, id_);
  id_ = -1;
}

bool CpuTimer::raised(const siginfo_t& signal) noexcept {
  return (signal.si_code == SI_TIMER && signal.si_value.sival_int == kCookie) || invited(signal);
}

bool CpuTimer::invited(const siginfo_t& signal) noexcept {
  return signal.si_code == SI_TIMER && signal.si_value.sival_int == kInvitationCookie;
}

CpuClocks CpuTimer::read_clocks(bool exact) noexcept {
  CpuClocks clocks;
  clocks.user = read_clock(kThreadUserClock);
  clocks.total = read_clock(kThreadTotalClock);
  if (exact) clocks.exact = read_clock(CLOCK_THREAD_CPUTIME_ID);
  return clocks;
}

}  // namespace sprof::agent
