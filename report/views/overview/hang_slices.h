// Keeps the time for which a job hung apart from its steady state and its exit.
#pragma once

#include "report/analysis/hangs/hang.h"
#include "report/analysis/steady_state.h"

namespace sprof::report {

// Between two slices of exit, which is what the job does after its steps and after the hang.
constexpr uint32_t kHungSlice = 3;

// Finds the steady state anew, since steps that a long hang dwarfs are still what the job is about,
// and cuts `options` around both.
[[nodiscard]] SteadyState cut_around_hang(const Hang& hang, const std::vector<std::string>& paths,
                                          const Filters& filters, LoadOptions& options);

}  // namespace sprof::report
