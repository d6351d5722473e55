// Both make the text printable first.
#pragma once

#include <string>
#include <string_view>

namespace sprof::report {

// With its quotes.
[[nodiscard]] std::string json_string(std::string_view text);

// For an element's text or an attribute's value, in XML or HTML.
[[nodiscard]] std::string escape_markup(std::string_view text);

}  // namespace sprof::report
