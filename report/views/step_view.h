#pragma once

#include "report/analysis/timed_profile.h"
#include "report/views/table.h"

namespace sprof::report {

// The steps of the first selected rank, each with what its lead thread did. Its rows are made on
// demand, from both arguments. With a `most_rows`, it has only the longest steps. Throws Error if
// there are none.
[[nodiscard]] Table by_step(const TimedProfile& timed, const Selection& selection,
                            const LoadOptions& options, const Filters& filters,
                            size_t most_rows = 0);

// With three digits, as a step's time is measured and not sampled.
[[nodiscard]] std::string format_step_time(uint64_t ns);

// What was counted, such as "optimizer steps".
[[nodiscard]] std::string_view describe(StepBasis basis);

}  // namespace sprof::report
