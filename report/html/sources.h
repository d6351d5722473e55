#pragma once

#include <map>
#include <nlohmann/json.hpp>

#include "report/formats/json_text.h"
#include "report/selection.h"

namespace sprof::report::html {

// Adds the text around the sampled lines of the user's files and of other hot ones to `page`.
// Returns their numbers by path.
[[nodiscard]] std::map<std::string, size_t> describe_sources(Json& page,
                                                             const Selection& selection);

}  // namespace sprof::report::html
