#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "base/unique_fd.h"

namespace sprof::sampler {

// The scheduler's totals for a thread. They are exact only while it is blocked.
struct SchedulerCounters {
  uint64_t running_ns = 0;
  uint64_t runnable_ns = 0;
  uint64_t switches = 0;  // The times that it got a CPU.
};

// Where a blocked thread left user mode.
struct BlockedAt {
  long system_call = -1;  // Negative if it is in none, as in a page fault.
  std::array<uint64_t, 6> arguments{};
  uint64_t sp = 0;
  uint64_t pc = 0;
};

// Asks /proc about one thread, which is neither signalled nor stopped.
class ThreadProbe {
 public:
  ThreadProbe(int pid, int tid);

  // Nothing once the thread is gone.
  [[nodiscard]] std::optional<SchedulerCounters> counters() const;
  // How often it lost its CPU without blocking. Ten times as dear as counters().
  [[nodiscard]] std::optional<uint64_t> preemptions() const;
  // Nothing if it is running or runnable, or if we may not look.
  [[nodiscard]] std::optional<BlockedAt> blocked_at();
  // As `ps` shows it: R, S, D, T, Z and so on.
  [[nodiscard]] char state() const;
  // When it started, on the monotonic clock, rounded up to 10 ms.
  [[nodiscard]] std::optional<uint64_t> started_by_ns() const;
  // Whether blocked_at() was refused.
  [[nodiscard]] bool refused() const { return refused_; }

 private:
  std::string directory_;
  mutable UniqueFd counters_;
  UniqueFd system_call_;
  bool refused_ = false;
};

}  // namespace sprof::sampler
