#pragma once

#include "report/model/profile.h"

namespace sprof::report {

// One of the user's lines in two runs. A number is zero if the line is not known in that run.
struct LineHistory {
  uint32_t before = 0;
  uint32_t after = 0;
  std::string source{};  // The newer text, or else the older; empty if neither is to be had.
};

// Runs are compared by label. After match_functions(), this gives the Python frames of `before` the
// files and line numbers that they have in `after`. A line of an edited function that finds no
// partner keeps its number and is marked [before], so that it is not taken for the line that has
// that number now. Such a frame gets a function of its own.
//
// Returns the user's lines by brief_label().
std::map<std::string, LineHistory> match_lines(Profile& before, const Profile& after);

}  // namespace sprof::report
