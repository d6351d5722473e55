// A hang in words.
#pragma once

#include "report/analysis/finding.h"
#include "report/analysis/hangs/hang.h"

namespace sprof::report {

// More are counted and not shown.
constexpr size_t kMostShownGroups = 6;

// Such as "no progress for 20.1 s, since 4.52s into the recording, after step 10".
[[nodiscard]] std::string describe_stall(const Hang& hang);
// Such as "ranks 0-1, 3" or "pid 7".
[[nodiscard]] std::string name_members(const HangGroup& group);
// A line for each group: who, doing what, and where.
[[nodiscard]] std::vector<std::string> describe_groups(const Hang& hang);

[[nodiscard]] Finding make_finding(const Hang& hang);

}  // namespace sprof::report
