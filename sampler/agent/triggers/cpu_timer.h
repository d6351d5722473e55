#pragma once

#include <csignal>

#include "sampler/agent/triggers/tick_triggers.h"

namespace sprof::agent {

// The first two advance only at ticks. libc has no names for them.
enum class ThreadClock : uint32_t { kTotal, kUser, kExact };

// Linux's id for a clock of a thread of this process; a tid of zero is the calling one.
constexpr clockid_t thread_clock(uint32_t tid, ThreadClock clock) {
  constexpr uint32_t kPerThread = 4;
  return static_cast<clockid_t>(~tid << 3 | kPerThread | static_cast<uint32_t>(clock));
}

// A timer on the calling thread's tick-based CPU clock. Async-signal-safe.
class CpuTimer {
 public:
  // Returns zero or an errno.
  [[nodiscard]] int create(long tid) noexcept;
  // Signals at the first tick after the clock has advanced by `ns`, and then at every tick.
  void arm(uint64_t ns) const noexcept;
  void destroy() noexcept;

  [[nodiscard]] static bool raised(const siginfo_t& signal) noexcept;
  // Leaves out the exact clock unless asked, as it costs the most.
  [[nodiscard]] static CpuClocks read_clocks(bool exact) noexcept;

  // For another thread, which gets one signal after its next tick.
  [[nodiscard]] bool invite(long tid) noexcept;
  [[nodiscard]] static bool invited(const siginfo_t& signal) noexcept;

 private:
  int create(long tid, clockid_t clock, int cookie) noexcept;

  int id_ = -1;
};

}  // namespace sprof::agent
