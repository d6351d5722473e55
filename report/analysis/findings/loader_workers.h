// What a recording says of the lives of DataLoader workers.
#pragma once

#include "report/analysis/evidence.h"

namespace sprof::report {

struct LoaderWorkers {
  // The most workers of one parent of which each started after the last had ended.
  uint64_t generations = 0;
  // For one lead thread on average: how long it waited for a batch while a worker was still
  // starting, over the whole run and in the steady state. A spawned worker takes seconds over that,
  // long after the call that started it has returned.
  uint64_t awaited_ns = 0;
  uint64_t steady_awaited_ns = 0;
  // The workers' own time until they could fetch, summed over them.
  Amount starting;
};

[[nodiscard]] LoaderWorkers find_loader_workers(const Evidence& evidence);

// Whether a stack is that of a loop that waits for a batch or loads one.
[[nodiscard]] bool is_loading(const StackFact& fact);

}  // namespace sprof::report
