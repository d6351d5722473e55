#pragma once

#include "report/analysis/hangs/hang.h"
#include "report/output/json_text.h"
#include "report/output/text.h"

namespace sprof::report {

// The finding's evidence, with each group's stack. Unless `in_full`, only the user's frames and the
// innermost.
void write_hang(std::ostream& out, const Hang& hang, const TextStyle& style, bool in_full);

[[nodiscard]] Json describe_hang(const Hang& hang);

}  // namespace sprof::report
