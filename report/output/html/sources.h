#pragma once

#include <map>
#include <nlohmann/json.hpp>

#include "report/filters/selection.h"
#include "report/output/json_text.h"

namespace sprof::report::html {

// Adds the text around the sampled lines of the user's files and of other hot ones to `page`.
// Returns their numbers by path.
[[nodiscard]] std::map<std::string, size_t> describe_sources(Json& page,
                                                             const Selection& selection);

}  // namespace sprof::report::html
