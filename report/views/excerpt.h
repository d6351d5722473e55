// What of a source file is worth showing, and how far it can be trusted.
#pragma once

#include <set>

#include "report/naming/source_text.h"

namespace sprof::report {

// Adds the numbers of the lines around `line`, and of the one that starts its function.
void add_context(std::set<uint32_t>& shown, const SourceFile& file, const Function& function,
                 uint32_t line);

// Fills the gaps that are hardly longer than a mark for them would be.
void close_small_gaps(std::set<uint32_t>& shown);

// Why the text may not be what ran, as a predicate for the file's name; empty if nothing says so.
// `function` is in the file, and `last_line` is the greatest that was sampled.
[[nodiscard]] std::string doubt_about(const SourceFile& file, const Function& function,
                                      uint32_t last_line);

}  // namespace sprof::report
