#pragma once

#include <string>

#include "report/model/steps.h"

namespace sprof::report {

// A quick pass over the recordings that skips their samples. Throws Error if one cannot be opened,
// or has more than `most_marks`.
[[nodiscard]] Steps read_steps(const std::vector<std::string>& paths, size_t most_marks = SIZE_MAX);

}  // namespace sprof::report
