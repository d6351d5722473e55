#include "report/analysis/verdict.h"

#include <cmath>

namespace sprof::report {
namespace {

constexpr double kZ = 1.96;

// A machine's speed drifts for seconds, so a short run can be slow throughout, and its own steps
// do not show that. This is the standard deviation of that drift, and about how long it lasts.
// Identical runs of four seconds were up to 18% apart on a quiet virtual machine.
constexpr double kDrift = 0.05;
constexpr double kDriftLastsS = 10;
// Without steps, this has to stand for all of a run's noise.
constexpr double kDriftWithoutSteps = 0.05;
// Starting a process and ending it vary by this much, however little it does.
constexpr double kLeastErrorOfRunS = 0.005;

// As a share, squared. Time spent blocked does not follow the CPU's speed.
double drift_variance(const RunTime& run, bool has_spread) {
  if (has_spread)
    return std::pow(kDrift * run.active_share, 2) * kDriftLastsS / (kDriftLastsS + run.length_s);
  return std::pow(kDriftWithoutSteps, 2) +
         std::pow(kLeastErrorOfRunS / std::max(run.length_s, kLeastErrorOfRunS), 2);
}

}  // namespace

Verdict judge(const RunTime& before, const RunTime& after) {
  const std::optional<double> spread =
      before.steps && after.steps ? relative_margin(*before.steps, *after.steps) : std::nullopt;
  Verdict verdict{.before_s = before.seconds, .after_s = after.seconds};
  verdict.has_spread = spread.has_value();
  const double margin =
      std::max(spread.value_or(0), kZ * std::sqrt(drift_variance(before, verdict.has_spread) +
                                                  drift_variance(after, verdict.has_spread)));
  const double sampling_s = kZ * std::sqrt(before.variance + after.variance);

  // Other jobs on the machine may have made all of the difference that they can account for.
  const double as_crowded_s =
      after.seconds * (1 - after.crowded_share) / (1 - before.crowded_share);
  const auto [least_s, most_s] = std::minmax(after.seconds, as_crowded_s);
  verdict.low_s = std::max(0.0, least_s - std::hypot(least_s * margin / (1 + margin), sampling_s)) -
                  before.seconds;
  verdict.high_s = most_s + std::hypot(most_s * margin, sampling_s) - before.seconds;
  return verdict;
}

}  // namespace sprof::report
