// The verdict on two runs, in words.
#pragma once

#include "report/views/diff_answer.h"

namespace sprof::report {

// These are sentences, for an answer that has a verdict.

// Such as "Faster: a step took 76.2 ms before and 45.1 ms after (-40.8%, 95% interval ...)."
[[nodiscard]] std::string describe_verdict(const DiffAnswer& answer);
// What was measured, and where the interval comes from.
[[nodiscard]] std::string describe_measure(const DiffAnswer& answer);
// Why --threshold fails, or else that it passes only for want of certainty. Otherwise empty.
[[nodiscard]] std::string describe_threshold(const DiffAnswer& answer, double share);

}  // namespace sprof::report
