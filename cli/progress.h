// One line on stderr that says how far a long report has come.
#pragma once

#include <string_view>

namespace sprof::cli {

// Shows nothing unless stderr is a terminal and the work has already taken a moment.
void show_progress(std::string_view activity, double share);

inline void show_reading(double share) { show_progress("reading", share); }

// Before anything else is written to the terminal.
void clear_progress();

}  // namespace sprof::cli
