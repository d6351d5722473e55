#pragma once

#include <string>

namespace sprof::symbolizer {

// In a recorded symbol, it comes before the source file that the function is private to.
constexpr char kUnitSeparator = '@';

// `save` for the parts and copies that compilers make of it, such as `save.isra.0.cold`.
[[nodiscard]] std::string without_clone_suffix(const std::string& symbol);

// Whether a C++ function is static or in an anonymous namespace, and is no template.
[[nodiscard]] bool is_private_to_its_file(std::string_view mangled);

// The whole C++ or Rust name, with template arguments and parameters. Other names are unchanged.
[[nodiscard]] std::string full_name(const std::string& symbol);

// The name without template arguments, parameters, return type or the compiler's clone suffix:
// `std::vector<int>::push_back(int const&) [clone .cold]` becomes `std::vector::push_back`.
[[nodiscard]] std::string short_name(const std::string& symbol);

}  // namespace sprof::symbolizer
