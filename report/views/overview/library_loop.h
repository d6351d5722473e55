#pragma once

#include "report/facts/stack_facts.h"
#include "report/filters/selection.h"
#include "report/views/table.h"

namespace sprof::report {

// Where a library owns the training loop, the user's slowest line is a mere `trainer.train()`.
// These are the library's lines among which that line's wall time divides, such as those that
// train, evaluate and save. There are no rows for any other job.
[[nodiscard]] Table library_loop_lines(const Selection& leads, const StackFacts& facts);

}  // namespace sprof::report
