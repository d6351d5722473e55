#pragma once

#include <ostream>

#include "report/selection.h"

namespace sprof::report {

enum class FoldedUnit { kSamples, kMicroseconds };

// Lines of "root;caller;leaf COUNT", sorted bytewise. A counted event is written as its count.
void write_folded(std::ostream& out, const Selection& selection, FoldedUnit unit);

[[nodiscard]] uint64_t folded_weight_per_count(const Selection& selection, FoldedUnit unit);

// `stack` ends in a space. Returns whether to go on.
using VisitFoldedLine = std::function<bool(const std::string& stack, uint64_t count)>;
void for_each_folded_line(const Selection& selection, double weight_per_count,
                          const VisitFoldedLine& visit);

}  // namespace sprof::report
