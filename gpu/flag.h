#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <climits>

#include "base/clock.h"

namespace sprof::gpu {

// Some threads raise it and others wait for it, by the monotonic clock. Async-signal-safe.
class Flag {
 public:
  constexpr explicit Flag(bool is_raised = false) : raised_(is_raised ? 1 : 0) {}

  void raise() {
    if (raised_.exchange(1) == 0) call(FUTEX_WAKE_PRIVATE, INT_MAX, nullptr);
  }
  void lower() { raised_.store(0); }

  // Returns whether it is raised.
  bool wait_until(uint64_t deadline_ns) {
    const timespec deadline = to_timespec(deadline_ns);
    while (raised_.load() == 0) {
      if (monotonic_ns() >= deadline_ns) return false;
      call(FUTEX_WAIT_BITSET_PRIVATE, 0, &deadline);
    }
    return true;
  }

 private:
  void call(int operation, uint32_t value, const timespec* deadline) {
    const int saved_errno = errno;
    ::syscall(SYS_futex, &raised_, operation, value, deadline, nullptr, FUTEX_BITSET_MATCH_ANY);
    errno = saved_errno;
  }

  std::atomic<uint32_t> raised_;
};

}  // namespace sprof::gpu
