#pragma once

#include "report/loading/loader.h"

namespace sprof::report {

// Without batches, nothing marks the end of a loop's body. So what the job does after its
// optimizer, such as saving, falls into the next step, and what it does before its model into the
// last. Where that makes a step slow, the order of the lines in the source tells, and the time is
// given back. `options` holds these steps. It reads the recordings only if there are such steps.
void move_tails(const std::vector<std::string>& paths, const LoadOptions& options, Steps& steps);

}  // namespace sprof::report
