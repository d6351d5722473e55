// docs/memory.md lists their conditions.
#pragma once

#include "report/analysis/evidence.h"
#include "report/analysis/memory/leaks.h"

namespace sprof::report {

// Running out first. With a hang, a kill that nothing explains is taken for a time-out.
[[nodiscard]] std::vector<Finding> find_memory_troubles(const Evidence& evidence, bool has_hung);

// `leak` may be null. The first finding, if there is any, is out-of-memory.
[[nodiscard]] std::vector<Finding> find_running_out(const Profile& profile, const StackFacts& facts,
                                                    const Finding* leak, bool has_hung);

}  // namespace sprof::report
