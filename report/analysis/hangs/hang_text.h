// A hang in words.
#pragma once

#include "report/analysis/finding.h"
#include "report/analysis/hangs/hang.h"

namespace sprof::report {

// More are counted and not shown.
constexpr size_t kMostShownGroups = 6;

// Such as "no progress for 20.1 s, since 4.52s into the recording, after step 10".
[[nodiscard]] std::string describe_stall(const Hang& hang);
// The same in a sentence that leads up to the groups.
[[nodiscard]] std::string introduce(const Hang& hang);
// A line for each group: who, doing what, and where.
[[nodiscard]] std::vector<std::string> describe_groups(const Hang& hang,
                                                       size_t most = kMostShownGroups);
// A line about the stall, and those of the groups beneath it.
[[nodiscard]] std::vector<std::string> summarize(const Hang& hang);

[[nodiscard]] Finding make_finding(const Hang& hang);

}  // namespace sprof::report
