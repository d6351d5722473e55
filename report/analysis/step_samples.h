#pragma once

#include "report/analysis/timed_profile.h"
#include "report/facts/stack_facts.h"

namespace sprof::report {

// What one thread was seen to do in one StepRun. A short step may have had no sample.
struct StepSamples {
  Weights weights;
  // Of wall time.
  std::array<uint64_t, kPhaseCount> by_phase{};
  std::map<uint32_t, uint64_t> by_line;  // By the user's frame.

  [[nodiscard]] std::optional<uint32_t> top_line() const;
};

using VisitStepSamples = std::function<void(size_t run, const StepSamples& samples)>;

// Visits every run of `series` that reaches into `span`, in order.
void for_each_step_sampled(const TimedProfile& timed, const Selection& selection,
                           const StackFacts& facts, uint32_t thread, const StepSeries& series,
                           TimeSpan span, const VisitStepSamples& visit);

}  // namespace sprof::report
