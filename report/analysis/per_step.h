// Times per step, without the start-up and exit that are no part of any step.
#pragma once

#include "report/analysis/steady_state.h"

namespace sprof::report {

// Cuts the span into start-up, the steady state and exit.
void cut_around(const SteadyState& steady, LoadOptions& options);

// Fills in Profile::steps_span and each entry's `in_steps_ns`, if there are steps and no filter
// has chosen a part of the run. The profile was loaded with cut_around().
void mark_steps(Profile& profile, const SteadyState& steady, const Filters& filters, Metric metric);

// As load_profile, and marked in that way.
[[nodiscard]] Profile load_with_steps(const std::vector<std::string>& paths, LoadOptions options,
                                      const Filters& filters,
                                      const std::function<Metric(const Profile&)>& choose_metric);

// Without slices, but with GPU time divided among lines exactly as in the above.
[[nodiscard]] Profile load_whole(const std::vector<std::string>& paths, LoadOptions options,
                                 const Filters& filters);

}  // namespace sprof::report
