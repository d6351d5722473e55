#pragma once

#include "report/analysis/gpu_idle.h"
#include "report/views/table.h"

namespace sprof::report {

[[nodiscard]] Table tabulate_idle_time(const Profile& profile, const IdleTime& idle);
// Of the whole selection.
[[nodiscard]] Table gpu_idle(const Selection& selection);

}  // namespace sprof::report
