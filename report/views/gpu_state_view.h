#pragma once

#include "report/analysis/gpu_state.h"
#include "report/views/table.h"

namespace sprof::report {

// These add the same columns. What the device did not say is null.
void add_state_keys(Table& table);
void add_state_values(Row& row, const StateSums& state);

// A row for each device that has readings in the slice.
[[nodiscard]] Table gpu_states(const Profile& profile, uint32_t slice);

}  // namespace sprof::report
