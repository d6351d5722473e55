#pragma once

#include "report/output/html/stacks.h"
#include "report/views/overview/overview.h"

namespace sprof::report::html {

[[nodiscard]] Json describe_overview(const Overview& overview, bool with_source);

// Marks the stacks that each finding is about. `side` need not be of the overview's own profile.
void tag_findings(Side& side, const Overview& overview);

}  // namespace sprof::report::html
