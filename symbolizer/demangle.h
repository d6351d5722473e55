#pragma once

#include <string>

namespace sprof::symbolizer {

// The whole C++ or Rust name, with template arguments and parameters. Other names are unchanged.
[[nodiscard]] std::string full_name(const std::string& symbol);

// The name without template arguments, parameters, return type or the compiler's clone suffix:
// `std::vector<int>::push_back(int const&) [clone .cold]` becomes `std::vector::push_back`.
[[nodiscard]] std::string short_name(const std::string& symbol);

}  // namespace sprof::symbolizer
