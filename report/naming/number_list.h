#pragma once

#include <cstdint>
#include <set>
#include <string>

namespace sprof::report {

// Such as "0-2, 5".
[[nodiscard]] std::string list_numbers(const std::set<uint64_t>& numbers);

}  // namespace sprof::report
