#pragma once

#include "report/filters/selection.h"
#include "report/views/table.h"

namespace sprof::report {

// Kernels and kinds of transfer, by their share of busy time.
[[nodiscard]] Table by_kernel(const Selection& selection);

// Whole devices: of the filters, only --from and --to apply.
[[nodiscard]] Table gpu_devices(const Selection& selection);

}  // namespace sprof::report
