#pragma once

#include <algorithm>
#include <cstdint>

#include "base/clock.h"

namespace sprof::agent {

// Measures the handler's CPU time. The wall clock serves while runs are quick, as it costs no
// system call. A slow run may only have been preempted, by the recorder for one, so the next run
// and those of the next moments use the CPU clock.
class HandlerMeter {
 public:
  void begin(uint64_t now_ns) noexcept {
    is_exact_ = was_slow_ || now_ns < exact_until_ns_;
    began_ns_ = now_ns;
    start_ns_ = is_exact_ ? read_clock_ns(CLOCK_THREAD_CPUTIME_ID) : now_ns;
  }

  [[nodiscard]] uint64_t end() noexcept {
    constexpr uint64_t kLongestQuickRunNs = 150 * kNsPerUs;
    constexpr uint64_t kExactForNs = 20 * kNsPerMs;
    const uint64_t now_ns = read_clock_ns(is_exact_ ? CLOCK_THREAD_CPUTIME_ID : CLOCK_MONOTONIC);
    const uint64_t elapsed_ns = now_ns - std::min(now_ns, start_ns_);
    was_slow_ = elapsed_ns > kLongestQuickRunNs;
    if (was_slow_) exact_until_ns_ = began_ns_ + kExactForNs;
    return is_exact_ ? elapsed_ns : std::min(elapsed_ns, kLongestQuickRunNs);
  }

 private:
  uint64_t began_ns_ = 0;
  uint64_t start_ns_ = 0;  // On the clock in use.
  uint64_t exact_until_ns_ = 0;
  bool is_exact_ = false;
  bool was_slow_ = false;
};

}  // namespace sprof::agent
