#pragma once

#include <nlohmann/json.hpp>

namespace sprof::report::html {

using Json = nlohmann::json;

}  // namespace sprof::report::html
