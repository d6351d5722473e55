#pragma once

#include <nlohmann/json.hpp>

#include "report/filters/selection.h"
#include "report/output/json_text.h"

namespace sprof::report::html {

// Adds the timeline's processes, threads and devices to `page`, and returns each thread's lane.
[[nodiscard]] std::vector<uint32_t> describe_lanes(Json& page, const Selection& selection);

}  // namespace sprof::report::html
