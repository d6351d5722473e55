#pragma once

#include "report/model/steps.h"

namespace sprof::report {

// The median from one step's end to the next; zero if there is no whole step.
[[nodiscard]] uint64_t usual_length_ns(const StepSeries& series);

// The median wall time of the steps around that run, or of all if they are few.
[[nodiscard]] uint64_t usual_wall_ns(const StepSeries& series, size_t run);

// The median wall time in each of so many equal parts of the steady state's steps.
[[nodiscard]] std::vector<uint64_t> medians_over_time(const StepSeries& series, size_t parts);

// Works out all that follows from where the steps end: their wall times, which ones warm up or are
// slow, and whether they grow longer.
void judge_pace(StepSeries& series);

}  // namespace sprof::report
