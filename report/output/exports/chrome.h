#pragma once

#include <ostream>

#include "report/analysis/timed_profile.h"

namespace sprof::report {

// Chrome's trace events: a flame chart for each thread, each rank's steps and phases, and counters
// for memory and devices. Wall time brings the GPU's work with it, on tracks of its own. The metric
// is a time.
void write_chrome(std::ostream& out, const TimedProfile& timed, const Selection& selection);

}  // namespace sprof::report
