// What the devices said of themselves.
#pragma once

#include <cmath>

#include "report/model/profile.h"

namespace sprof::report {

[[nodiscard]] inline uint64_t whole(double value) {
  return static_cast<uint64_t>(std::llround(value));
}

// Over all recordings: in one slice, or else in all.
[[nodiscard]] StateSums sum_states(const Profile& profile, const GpuDevice& device,
                                   std::optional<uint32_t> slice = {});

// Its name, and where there are several the start of its UUID.
[[nodiscard]] std::string name_device(const Profile& profile, const GpuDevice& device);

// Such as "at its power limit in 80% of readings"; empty if nothing held its clock down.
[[nodiscard]] std::string describe_clock_reasons(const StateSums& state);
// A few short lines; none if there are no readings.
[[nodiscard]] std::vector<std::string> describe_state(const StateSums& state);

// One sentence on those that ran kernels; empty if none has readings.
[[nodiscard]] std::string summarize_gpu_states(const Profile& profile, uint32_t slice);

}  // namespace sprof::report
