#pragma once

#include <ostream>

#include "report/selection.h"

namespace sprof::report {

enum class FoldedUnit { kSamples, kMicroseconds };

// Lines of "root;caller;leaf COUNT", sorted bytewise. A counted event is written as its count.
void write_folded(std::ostream& out, const Selection& selection, FoldedUnit unit);

}  // namespace sprof::report
