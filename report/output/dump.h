#pragma once

#include <ostream>

#include "report/output/text.h"

namespace sprof::report {

// These take a profile with one sample for each thread. Threads with the same stack are grouped,
// and the processes' first threads come first, the rarest stack on top.
void write_dump_text(std::ostream& out, const Selection& selection, const TextStyle& style);
void write_dump_json(std::ostream& out, const Selection& selection);

}  // namespace sprof::report
