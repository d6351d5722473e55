#pragma once

#include <atomic>

#include "base/clock.h"
#include "sampler/agent/core/system.h"

namespace sprof::agent {

// Keeps fork out of the moment in which a perf event has a descriptor. A child that inherited one
// would keep the event, and its signals, alive after we have let go of it. The calls that close
// and replace descriptors wait here too.
class ForkGate {
 public:
  // Never waits, so a signal handler may call it. If it succeeds, leave() must follow.
  [[nodiscard]] bool try_enter() noexcept {
    inside_.fetch_add(1);
    if (shut_by_.load() == 0) return true;
    leave();
    return false;
  }
  // For a new thread, which holds no lock. Mapping memory would wait for the fork just the same.
  [[nodiscard]] bool enter() noexcept {
    return wait_until([this] { return try_enter(); });
  }
  void leave() noexcept { inside_.fetch_sub(1); }

  // Waits for those inside to leave. Until reopen(), nobody enters.
  void shut() noexcept {
    shut_by_.fetch_add(1);
    wait_until([this] { return inside_.load() == 0; });
  }
  void reopen() noexcept { shut_by_.fetch_sub(1); }
  void after_fork_in_child() noexcept {
    shut_by_.store(0);
    inside_.store(0);
  }

 private:
  template <typename Condition>
  static bool wait_until(Condition condition) noexcept {
    constexpr int kMaxPauses = 1000;
    constexpr timespec kPause = to_timespec(50 * kNsPerUs);
    for (int pauses = 0; !condition(); ++pauses) {
      if (pauses == kMaxPauses) return false;
      system_call(SYS_nanosleep, &kPause, nullptr);
    }
    return true;
  }

  std::atomic<int> inside_ = 0;
  std::atomic<int> shut_by_ = 0;
};

inline constinit ForkGate g_fork_gate;

}  // namespace sprof::agent
