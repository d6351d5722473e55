#pragma once

#include "report/facts/stack_facts.h"
#include "report/filters/selection.h"

namespace sprof::report {

// The threads that set the job's pace: in each rank the one that runs the model, or else the main
// thread of the user's script. Launchers, DataLoader workers and pools are none. In ascending
// order; empty only if nothing is selected.
[[nodiscard]] std::vector<uint32_t> find_lead_threads(const Selection& selection,
                                                      const StackFacts& facts);

// The steps of those threads' processes, by rank. Without ranks, the process with most comes first.
[[nodiscard]] std::vector<const StepSeries*> find_lead_steps(const Profile& profile,
                                                             const std::vector<uint32_t>& leads);

// Such as "the main thread".
[[nodiscard]] std::string name_leads(const Profile& profile, const std::vector<uint32_t>& leads);

}  // namespace sprof::report
