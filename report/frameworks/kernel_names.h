#pragma once

#include "recording/records.h"

namespace sprof::report {

// The name of a kernel, a transfer, code inside a kernel, or a stall reason.
[[nodiscard]] std::string gpu_name(const recording::Function& recorded, bool full_names);

}  // namespace sprof::report
