#pragma once

#include "report/filters/selection.h"

namespace sprof::report {

// What a reader must know before trusting a recording, one sentence each.
[[nodiscard]] std::vector<std::string> list_warnings(const recording::Summary& summary);

// Those of all its recordings, and of its filters.
[[nodiscard]] std::vector<std::string> list_warnings(const Selection& selection);

}  // namespace sprof::report
