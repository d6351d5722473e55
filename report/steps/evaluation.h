#pragma once

#include "report/model/steps.h"
#include "report/steps/marks.h"

namespace sprof::report {

// When a job that trains ran its model without gradients, in a way that most of its steps do not.
// So a teacher, or a target network, is no evaluation. `beats` mark its updates, or else its calls
// of the model.
[[nodiscard]] std::vector<TimeSpan> find_evaluations(const ProcessMarks& process,
                                                     std::span<const uint32_t> beats);

}  // namespace sprof::report
