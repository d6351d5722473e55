#pragma once

#include "report/filters/selection.h"
#include "report/views/table.h"

namespace sprof::report {

// The commonest, such as "80% global memory; 12% executing". `by_stall` is by the stall's function.
[[nodiscard]] std::string describe_stalls(const Profile& profile,
                                          const std::map<uint32_t, uint64_t>& by_stall,
                                          uint64_t whole);

// Kernels and kinds of transfer, by their share of busy time.
[[nodiscard]] Table by_kernel(const Selection& selection);

// Whole devices: of the filters, only --from and --to apply.
[[nodiscard]] Table gpu_devices(const Selection& selection);

}  // namespace sprof::report
