#pragma once

#include <string_view>

namespace sprof::report {

// Whether the name of a function or a region says that it saves, evaluates or compiles, which may
// take far longer than a step.
[[nodiscard]] bool names_long_work(std::string_view name);

}  // namespace sprof::report
