#pragma once

#include <functional>
#include <string>

#include "recording/inputs.h"
#include "report/model/steps.h"

namespace sprof::report {

// A quick pass over the recordings that skips their samples. Throws Error if one cannot be opened,
// or has more than `most_marks`.
[[nodiscard]] Steps read_steps(const std::vector<std::string>& paths, size_t most_marks = SIZE_MAX);

// The same, but the older marks beyond `most_marks` count as if they had not been recorded.
[[nodiscard]] Steps read_last_steps(const recording::Input& input, size_t most_marks,
                                    const std::function<void(double share)>& on_read);

}  // namespace sprof::report
