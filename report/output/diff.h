#pragma once

#include <ostream>

#include "report/output/folded.h"
#include "report/output/text.h"
#include "report/views/diff_answer.h"

namespace sprof::report {

enum class DiffLayout : uint8_t {
  kSummary,       // The verdict, its phases and lines, and the top of the table.
  kVerdictFirst,  // The verdict and the table.
  kTableFirst,    // For a metric that the verdict is not about.
};

// `row_limit` is the user's, if any.
void write_diff_text(std::ostream& out, const DiffAnswer& answer, const Diff& diff,
                     DiffLayout layout, TextStyle style, std::optional<size_t> row_limit = {});
void write_diff_json(std::ostream& out, const DiffAnswer& answer, const Diff& diff);
void write_diff_csv(std::ostream& out, const Diff& diff);
// Lines of "root;leaf BEFORE AFTER", with BEFORE scaled to as many steps as AFTER has.
void write_diff_folded(std::ostream& out, const DiffSide& before, const DiffSide& after,
                       FoldedUnit unit);

}  // namespace sprof::report
