#undef _FORTIFY_SOURCE  // It would define some of these functions.
#include "sampler/agent/interpose/waiting_calls.h"

#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/msg.h>
#include <sys/select.h>
#include <sys/sem.h>

#include "sampler/agent/interpose/time_limit.h"
#include "sampler/agent/interpose/unseen_signal.h"

namespace sprof::agent {
namespace {

using Time = const timespec*;
using Mask = const sigset_t*;

constinit NextFunction<int(pollfd*, nfds_t, int)> g_poll("poll");
constinit NextFunction<int(pollfd*, nfds_t, int, size_t)> g_checked_poll("__poll_chk");
constinit NextFunction<int(pollfd*, nfds_t, Time, Mask)> g_ppoll("ppoll");
constinit NextFunction<int(pollfd*, nfds_t, Time, Mask, size_t)> g_checked_ppoll("__ppoll_chk");
constinit NextFunction<int(int, fd_set*, fd_set*, fd_set*, timeval*)> g_select("select");
constinit NextFunction<int(int, fd_set*, fd_set*, fd_set*, Time, Mask)> g_pselect("pselect");
constinit NextFunction<int(int, epoll_event*, int, int)> g_epoll_wait("epoll_wait");
constinit NextFunction<int(int, epoll_event*, int, int, Mask)> g_epoll_pwait("epoll_pwait");
constinit NextFunction<int(Time, timespec*)> g_nanosleep("nanosleep");
constinit NextFunction<int(clockid_t, int, Time, timespec*)> g_clock_nanosleep("clock_nanosleep");
constinit NextFunction<int(useconds_t)> g_usleep("usleep");
constinit NextFunction<unsigned(unsigned)> g_sleep("sleep");
constinit NextFunction<int()> g_pause("pause");
constinit NextFunction<int(Mask)> g_sigsuspend("sigsuspend");
constinit NextFunction<int(sem_t*, Time)> g_sem_timedwait("sem_timedwait");
constinit NextFunction<int(sem_t*, clockid_t, Time)> g_sem_clockwait("sem_clockwait");
constinit NextFunction<int(int, sembuf*, size_t)> g_semop("semop");
constinit NextFunction<int(int, sembuf*, size_t, Time)> g_semtimedop("semtimedop");
constinit NextFunction<ssize_t(int, void*, size_t, long, int)> g_msgrcv("msgrcv");
constinit NextFunction<int(int, const void*, size_t, int)> g_msgsnd("msgsnd");

// A signal that the call's own mask blocks did not interrupt it, though it arrives at its return.
template <typename Call>
int repeat_under(Mask mask, Call call) {
  return repeat_if_unseen([&](bool is_repeat) {
    const int result = call(is_repeat);
    if (result == -1 && errno == EINTR && mask != nullptr && has_sample_signal(*mask)) {
      t_interruptions.unseen_at = 0;
    }
    return result;
  });
}

}  // namespace

void prepare_waiting_calls() noexcept {
  look_up(g_poll, g_checked_poll, g_ppoll, g_checked_ppoll, g_select, g_pselect, g_epoll_wait,
          g_epoll_pwait, g_nanosleep, g_clock_nanosleep, g_usleep, g_sleep, g_pause, g_sigsuspend);
}

SPROF_EXPORT int poll(pollfd* targets, nfds_t count, int timeout) {
  const MillisecondLimit limit(timeout);
  return repeat_if_unseen(
      [&](bool is_repeat) { return g_poll.get()(targets, count, limit.left(is_repeat)); });
}

SPROF_EXPORT int __poll_chk(pollfd* targets, nfds_t count, int timeout, size_t room) {
  const MillisecondLimit limit(timeout);
  return repeat_if_unseen([&](bool is_repeat) {
    return g_checked_poll.get()(targets, count, limit.left(is_repeat), room);
  });
}

SPROF_EXPORT int ppoll(pollfd* targets, nfds_t count, Time timeout, Mask mask) {
  TimeLimit limit(timeout);
  return repeat_under(mask, [&](bool is_repeat) {
    return g_ppoll.get()(targets, count, limit.left(is_repeat), mask);
  });
}

SPROF_EXPORT int __ppoll_chk(pollfd* targets, nfds_t count, Time timeout, Mask mask, size_t room) {
  TimeLimit limit(timeout);
  return repeat_under(mask, [&](bool is_repeat) {
    return g_checked_ppoll.get()(targets, count, limit.left(is_repeat), mask, room);
  });
}

// It takes the time that it used from its time-out.
SPROF_EXPORT int select(int count, fd_set* in, fd_set* out, fd_set* urgent, timeval* timeout) {
  return repeat_if_unseen([&](bool) { return g_select.get()(count, in, out, urgent, timeout); });
}

SPROF_EXPORT int pselect(int count, fd_set* in, fd_set* out, fd_set* urgent, Time timeout,
                         Mask mask) {
  TimeLimit limit(timeout);
  return repeat_under(mask, [&](bool is_repeat) {
    return g_pselect.get()(count, in, out, urgent, limit.left(is_repeat), mask);
  });
}

SPROF_EXPORT int epoll_wait(int fd, epoll_event* events, int count, int timeout) {
  const MillisecondLimit limit(timeout);
  return repeat_if_unseen(
      [&](bool is_repeat) { return g_epoll_wait.get()(fd, events, count, limit.left(is_repeat)); });
}

SPROF_EXPORT int epoll_pwait(int fd, epoll_event* events, int count, int timeout, Mask mask) {
  const MillisecondLimit limit(timeout);
  return repeat_under(mask, [&](bool is_repeat) {
    return g_epoll_pwait.get()(fd, events, count, limit.left(is_repeat), mask);
  });
}

SPROF_EXPORT int nanosleep(Time length, timespec* left) {
  timespec unwanted;
  if (left == nullptr) left = &unwanted;
  return repeat_if_unseen(
      [&](bool is_repeat) { return g_nanosleep.get()(is_repeat ? left : length, left); });
}

SPROF_EXPORT int clock_nanosleep(clockid_t clock, int flags, Time time, timespec* left) {
  timespec unwanted;
  if (left == nullptr) left = &unwanted;
  for (;;) {
    const CallWatch watch;
    const int error = g_clock_nanosleep.get()(clock, flags, time, left);
    if (error != EINTR || !watch.saw_only_unseen_signal()) return error;
    if ((flags & TIMER_ABSTIME) == 0) time = left;
  }
}

SPROF_EXPORT int usleep(useconds_t microseconds) {
  const timespec length = to_timespec(microseconds * kNsPerUs);
  TimeLimit limit(&length);
  return repeat_if_unseen([&](bool is_repeat) {
    return is_repeat ? g_nanosleep.get()(limit.left(true), nullptr) : g_usleep.get()(microseconds);
  });
}

// Its result does not show an interruption in the last second, but errno does.
SPROF_EXPORT unsigned sleep(unsigned seconds) {
  const timespec length{seconds, 0};
  TimeLimit limit(&length);
  const int saved_errno = errno;
  errno = 0;
  const CallWatch watch;
  unsigned result = g_sleep.get()(seconds);
  if (errno == EINTR) {
    if (!watch.saw_only_unseen_signal()) return result;
    timespec left = *limit.left(true);
    if (repeat_if_unseen([&](bool) { return g_nanosleep.get()(&left, &left); }) != 0) {
      return static_cast<unsigned>(left.tv_sec);
    }
    result = 0;
  }
  errno = saved_errno;
  return result;
}

SPROF_EXPORT int pause() {
  return repeat_if_unseen([](bool) { return g_pause.get()(); });
}

SPROF_EXPORT int sigsuspend(Mask mask) {
  return repeat_under(mask, [&](bool) { return g_sigsuspend.get()(mask); });
}

SPROF_EXPORT int sem_timedwait(sem_t* semaphore, Time end) {
  return repeat_if_unseen([&](bool) { return g_sem_timedwait.get()(semaphore, end); });
}

// libc may be too old to have this.
SPROF_EXPORT int sem_clockwait(sem_t* semaphore, clockid_t clock, Time end) {
  if (g_sem_clockwait.get() == nullptr) return as_libc_result(-ENOSYS);
  return repeat_if_unseen([&](bool) { return g_sem_clockwait.get()(semaphore, clock, end); });
}

SPROF_EXPORT int semop(int id, sembuf* operations, size_t count) noexcept {
  return repeat_if_unseen([&](bool) { return g_semop.get()(id, operations, count); });
}

SPROF_EXPORT int semtimedop(int id, sembuf* operations, size_t count, Time timeout) noexcept {
  TimeLimit limit(timeout);
  return repeat_if_unseen([&](bool is_repeat) {
    return g_semtimedop.get()(id, operations, count, limit.left(is_repeat));
  });
}

SPROF_EXPORT ssize_t msgrcv(int id, void* message, size_t size, long type, int flags) {
  return repeat_if_unseen([&](bool) { return g_msgrcv.get()(id, message, size, type, flags); });
}

SPROF_EXPORT int msgsnd(int id, const void* message, size_t size, int flags) {
  return repeat_if_unseen([&](bool) { return g_msgsnd.get()(id, message, size, flags); });
}

}  // namespace sprof::agent
