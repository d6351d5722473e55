#pragma once

#include "report/analysis/stack_facts.h"
#include "report/filters/selection.h"

namespace sprof::report {

// The threads that set the job's pace: in each rank the one that runs the model, or else the main
// thread of the user's script. Launchers, DataLoader workers and pools are none. In ascending
// order; empty only if nothing is selected.
[[nodiscard]] std::vector<uint32_t> find_lead_threads(const Selection& selection,
                                                      const StackFacts& facts);

}  // namespace sprof::report
