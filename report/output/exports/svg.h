#pragma once

#include <ostream>

#include "report/filters/selection.h"

namespace sprof::report {

// A flame graph that grows down from its root. It is a plain picture where scripts do not run.
void write_svg(std::ostream& out, const Selection& selection);

}  // namespace sprof::report
