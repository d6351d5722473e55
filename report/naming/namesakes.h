// Python functions that have the same name, such as two lambdas in one file.
#pragma once

#include <span>

#include "report/model/profile.h"

namespace sprof::report {

// Whether functions with this one's name, file and first line may still be others.
[[nodiscard]] bool may_share_its_line(const recording::Function& function);

// Gives each of these functions, which share a name, a mark of its own. One alone gets none.
void tell_apart(std::span<Function* const> namesakes);

// Does that for each name in each file.
void mark_namesakes(Profile& profile);

}  // namespace sprof::report
