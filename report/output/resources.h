#pragma once

#include <ostream>

#include "report/output/text.h"

namespace sprof::report {

// Memory, CPU, I/O and throttling over time, for each selected process.
void write_resources_text(std::ostream& out, const Selection& selection, const TextStyle& style);
void write_resources_json(std::ostream& out, const Selection& selection);
void write_resources_csv(std::ostream& out, const Selection& selection);

}  // namespace sprof::report
