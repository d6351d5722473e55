// The filters --steps and --steady, which choose what is loaded.
#pragma once

#include "report/analysis/steady_state.h"

namespace sprof::report {

struct StepRange {
  uint64_t first = 0;
  uint64_t last = ~0ULL;
};

struct StepChoice {
  std::optional<StepRange> range{};
  bool steady_only = false;
  bool shows_numbers = false;  // Then it is worth a pass to give each slow step its right one.
};

// Such as 10:20, 10-20, 10:, :20 or 10. Throws Error for anything else.
[[nodiscard]] StepRange parse_step_range(std::string_view text);

// Reads the steps into `options`, and narrows its span. Throws Error for steps that the recordings
// do not have.
void choose_steps(const std::vector<std::string>& paths, const Filters& filters,
                  const StepChoice& choice, LoadOptions& options);

// Those of the lead threads. Short steps may have had no sample to tell those threads by, and then
// it is the first that the filters let through. Null if there is none.
[[nodiscard]] const StepSeries* find_speaking_steps(const std::vector<const StepSeries*>& of_leads,
                                                    const LoadOptions& options,
                                                    const Filters& filters);

}  // namespace sprof::report
