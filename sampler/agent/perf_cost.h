#pragma once

#include <cstdint>
#include <utility>

#include "base/clock.h"

namespace sprof::agent {

// Judges whether perf events cost a thread so much that the timer should take over. The timer
// rides on the scheduler's tick, where perf needs two interrupts of its own for each sample and
// reprograms a hardware timer at each context switch. In some virtual machines those are slow.
class PerfCost {
 public:
  // `delay_ns` is how long after the overflow its handler began, and `tick_signals` is how many
  // signals a period the companion timer raises. Returns whether to move.
  [[nodiscard]] bool signals_are_slow(uint64_t delay_ns, uint64_t tick_signals,
                                      uint64_t period_ns) noexcept {
    // The delay is about half of what the sample took: the way into the first interrupt and back
    // from the handler are not in it. It is also about what one of the timer's signals takes.
    constexpr uint64_t kPartsOfPeriodAllowed = 400;
    if ((2 + tick_signals) * delay_ns * kPartsOfPeriodAllowed > period_ns) ++slow_samples_;
    if (++samples_ < kSamplesPerVerdict) return false;
    samples_ = 0;
    return std::exchange(slow_samples_, 0) > kSamplesPerVerdict * 3 / 4;
  }

  // Takes the thread's totals so far. One period is enough to tell.
  [[nodiscard]] bool switches_too_often(uint64_t switches, uint64_t cpu_ns) noexcept {
    constexpr uint64_t kShortestAllowedRunNs = 200 * kNsPerUs;
    return (switches - std::exchange(switches_, switches)) * kShortestAllowedRunNs >
           cpu_ns - std::exchange(cpu_ns_, cpu_ns);
  }

 private:
  static constexpr uint32_t kSamplesPerVerdict = 12;

  uint32_t samples_ = 0;
  uint32_t slow_samples_ = 0;
  uint64_t switches_ = 0;
  uint64_t cpu_ns_ = 0;
};

}  // namespace sprof::agent
