// Where torch.compile's graphs break. Dynamo goes on from a break in a new function, whose name and
// first line tell the place.
#pragma once

#include "report/analysis/evidence.h"
#include "report/analysis/findings/code_line.h"

namespace sprof::report {

struct GraphBreak {
  CodeLine place;
  std::optional<CodeLine> users_call{};  // If the place is in a library: the line that leads there.
  uint64_t ns = 0;                       // Spent after it, up to the next.
};

struct GraphBreaks {
  // The most time first. A line that breaks only because its callee does is left out.
  std::vector<GraphBreak> breaks;
  // Of one lead thread, in the steady state: what the broken calls spent on other than computing.
  uint64_t overhead_ns = 0;
};

[[nodiscard]] GraphBreaks find_graph_breaks(const Evidence& evidence);

}  // namespace sprof::report
