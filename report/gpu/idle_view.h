#pragma once

#include "report/gpu/idle.h"
#include "report/table.h"

namespace sprof::report {

[[nodiscard]] Table tabulate_idle_time(const Profile& profile, const IdleTime& idle);
// Of the whole selection.
[[nodiscard]] Table gpu_idle(const Selection& selection);

}  // namespace sprof::report
