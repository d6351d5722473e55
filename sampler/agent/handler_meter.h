#pragma once

#include <algorithm>
#include <cstdint>

#include "base/clock.h"

namespace sprof::agent {

// Measures the handler's CPU time. The wall clock serves while runs are quick, as it costs no
// system call. A slow run may only have been preempted, so the next ones use the CPU clock.
class HandlerMeter {
 public:
  void begin(uint64_t now_ns) noexcept {
    start_ns_ = exact_runs_ != 0 ? read_clock_ns(CLOCK_THREAD_CPUTIME_ID) : now_ns;
  }

  [[nodiscard]] uint64_t end() noexcept {
    constexpr uint64_t kLongestQuickRunNs = 300 * kNsPerUs;
    constexpr uint32_t kExactRuns = 16;
    const bool is_exact = exact_runs_ != 0;
    const uint64_t now_ns = read_clock_ns(is_exact ? CLOCK_THREAD_CPUTIME_ID : CLOCK_MONOTONIC);
    const uint64_t elapsed_ns = now_ns - std::min(now_ns, start_ns_);
    exact_runs_ = elapsed_ns > kLongestQuickRunNs ? kExactRuns : exact_runs_ - (is_exact ? 1 : 0);
    return is_exact ? elapsed_ns : std::min(elapsed_ns, kLongestQuickRunNs);
  }

 private:
  uint64_t start_ns_ = 0;
  uint32_t exact_runs_ = 0;
};

}  // namespace sprof::agent
