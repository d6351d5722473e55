#pragma once

#include <algorithm>
#include <cstdint>

#include "base/clock.h"
#include "sampler/accounting/pot.h"

namespace sprof::sampler {

// A look at a thread that has moved costs the recorder more than a CPU sample, however little the
// thread runs. This spaces such looks, so that their number follows the job's CPU time and not its
// thread count.
class LookBudget {
 public:
  static constexpr uint64_t kLongestPeriodNs = 150 * kNsPerMs;

  // Both arguments are running totals.
  void earn(uint64_t now_ns, uint64_t job_cpu_ns) {
    const uint64_t elapsed_ns = excess(now_ns, earned_at_ns_);
    const uint64_t used_ns = excess(job_cpu_ns, job_cpu_ns_);
    earned_at_ns_ += elapsed_ns;
    job_cpu_ns_ += used_ns;
    spent_ns_ = excess(spent_ns_, std::max(used_ns, elapsed_ns));
  }

  // A look costs one period of the job's CPU time, or of the clock if that is more. One that finds
  // the same wait as the last reads no stack, and costs less.
  void spend(uint64_t period_ns, bool found_same_wait = false) {
    // Bounded, so that the pace soon recovers.
    if (slowed(period_ns) < kLongestPeriodNs) spent_ns_ += period_ns / (found_same_wait ? 8 : 1);
  }

  // It changes slowly: if it followed what the threads have just done, it would bias their waits.
  [[nodiscard]] uint64_t slowed(uint64_t period_ns) const {
    const uint64_t debt_ns = excess(spent_ns_, kFreeLooks * period_ns);
    // In whole periods, so that schedules keep their slots.
    const uint64_t periods = 1 + debt_ns / kDebtPerExtraPeriod / period_ns;
    return std::max(period_ns, std::min(periods * period_ns, kLongestPeriodNs));
  }

 private:
  // A short job, or a burst, is watched at the full rate.
  static constexpr uint64_t kFreeLooks = 2000;
  static constexpr uint64_t kDebtPerExtraPeriod = 100;  // In looks.

  uint64_t earned_at_ns_ = 0;
  uint64_t job_cpu_ns_ = 0;
  uint64_t spent_ns_ = 0;
};

}  // namespace sprof::sampler
