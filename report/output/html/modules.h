#pragma once

#include "report/output/html/stacks.h"

namespace sprof::report::html {

// Tags each stack with its row of --by-module, and returns the rows of all sides as one tree.
// There are none if no module ran.
[[nodiscard]] Json tag_modules(std::vector<Side>& sides);

}  // namespace sprof::report::html
