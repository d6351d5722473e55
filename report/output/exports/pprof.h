#pragma once

#include <ostream>

#include "report/filters/selection.h"

namespace sprof::report {

// A gzipped profile.proto with every metric. Viewers open on the selection's.
void write_pprof(std::ostream& out, const Selection& selection);

}  // namespace sprof::report
