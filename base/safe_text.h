// Names come from users' programs, and may hold anything.
#pragma once

#include <string>
#include <string_view>

namespace sprof::report {

// Valid UTF-8 with a space for each control character, so no name can break a line or steer a
// terminal.
[[nodiscard]] std::string printable(std::string_view text);

// These take printable text, and count terminal columns.
[[nodiscard]] size_t display_width(std::string_view text);
// Cuts out the middle, where names and paths say least.
[[nodiscard]] std::string shorten_middle(std::string_view text, size_t width);
[[nodiscard]] std::string shorten_end(std::string_view text, size_t width);

}  // namespace sprof::report
