#pragma once

#include <ostream>

#include "report/output/folded.h"
#include "report/output/text.h"
#include "report/views/diff.h"

namespace sprof::report {

void write_diff_text(std::ostream& out, const Diff& diff, const TextStyle& style);
void write_diff_json(std::ostream& out, const Diff& diff);
void write_diff_csv(std::ostream& out, const Diff& diff);
// Lines of "root;leaf BEFORE AFTER", with BEFORE scaled to as many steps as AFTER has.
void write_diff_folded(std::ostream& out, const DiffSide& before, const DiffSide& after,
                       FoldedUnit unit);

}  // namespace sprof::report
