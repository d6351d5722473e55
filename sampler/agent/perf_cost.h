#pragma once

#include <cstdint>

#include "base/clock.h"

namespace sprof::agent {

// Judges whether perf events cost a thread so much that the timer should take over. The timer
// rides on the scheduler's tick, where perf needs two interrupts of its own for each sample and
// reprograms a hardware timer at each context switch. In some virtual machines those are slow.
class PerfCost {
 public:
  // `delay_ns` is how long after the overflow its handler began. Returns whether a verdict is due.
  [[nodiscard]] bool add_sample(uint64_t delay_ns, uint64_t period_ns) noexcept {
    // The delay is about half of what the sample took: the way into the first interrupt and back
    // from the handler are not in it.
    constexpr uint64_t kPartsOfPeriodAllowed = 400;
    if (2 * delay_ns * kPartsOfPeriodAllowed > period_ns) ++slow_samples_;
    return ++samples_ == kSamplesPerVerdict;
  }

  // Takes the thread's totals so far, and starts the next round.
  [[nodiscard]] bool is_too_high(uint64_t switches, uint64_t cpu_ns) noexcept {
    constexpr uint64_t kShortestAllowedRunNs = 200 * kNsPerUs;
    const bool too_high = slow_samples_ > samples_ * 3 / 4 ||
                          (switches - switches_) * kShortestAllowedRunNs > cpu_ns - cpu_ns_;
    *this = {};
    switches_ = switches;
    cpu_ns_ = cpu_ns;
    return too_high;
  }

 private:
  static constexpr uint32_t kSamplesPerVerdict = 12;

  uint32_t samples_ = 0;
  uint32_t slow_samples_ = 0;
  uint64_t switches_ = 0;
  uint64_t cpu_ns_ = 0;
};

}  // namespace sprof::agent
