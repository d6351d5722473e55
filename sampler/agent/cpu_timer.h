#pragma once

#include <csignal>

#include "sampler/agent/tick_triggers.h"

namespace sprof::agent {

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

 private:
  int id_ = -1;
};

}  // namespace sprof::agent
