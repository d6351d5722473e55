#pragma once

#include <ostream>

#include "report/analysis/timed_profile.h"

namespace sprof::report {

// One profile for each thread, with its samples in order of time.
void write_speedscope(std::ostream& out, const TimedProfile& timed, const Selection& selection);

// The same with each distinct stack once, which is far smaller and has no order of time.
void write_merged_speedscope(std::ostream& out, const Selection& selection);

}  // namespace sprof::report
