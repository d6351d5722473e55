// Whether a change helped: the lead threads' wall time in two runs, and the interval of its change.
#pragma once

#include "report/analysis/step_times.h"

namespace sprof::report {

// What one run gives to a verdict.
struct RunTime {
  double seconds = 0;   // For one step or entry, or for the whole run.
  double variance = 0;  // What sampling adds, where filters choose a part of that time.
  std::optional<StepTimes> steps{};
  double length_s = 0;  // Of all that was measured.
  // Shares of the lead threads' wall time: not blocked, and waiting for a CPU that other jobs had.
  double active_share = 1;
  double crowded_share = 0;
};

struct Verdict {
  double before_s = 0;
  double after_s = 0;
  // The 95% interval of the change.
  double low_s = 0;
  double high_s = 0;
  bool has_spread = false;  // Whether steps told how much the time varies.

  [[nodiscard]] double change_s() const { return after_s - before_s; }
  [[nodiscard]] bool is_significant() const { return low_s > 0 || high_s < 0; }
  // By more than that share, even at the low end of the interval.
  [[nodiscard]] bool is_slower_by(double share) const { return low_s > share * before_s; }
};

[[nodiscard]] Verdict judge(const RunTime& before, const RunTime& after);

}  // namespace sprof::report
