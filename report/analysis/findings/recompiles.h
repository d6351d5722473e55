// Tells Dynamo's recompiles from its first compiles, by the order of a thread's samples.
#pragma once

#include "report/analysis/evidence.h"
#include "report/analysis/findings/code_line.h"

namespace sprof::report {

struct RecompiledCall {
  CodeLine place;      // The user's line that calls the compiled code.
  uint64_t count = 0;  // Of calls that compiled again, however many graphs each of them has.
  uint64_t ns = 0;     // With the backward graphs that were then compiled anew.
  std::vector<uint64_t> steps{};  // Of those calls that lie in a known step.
};

// Those of the thread that lost most, with the most time first. It reads the recordings again.
[[nodiscard]] std::vector<RecompiledCall> find_recompiles(const Evidence& evidence);

}  // namespace sprof::report
