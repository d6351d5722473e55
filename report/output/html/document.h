#pragma once

#include <string>
#include <string_view>

namespace sprof::report::html {

// The page's markup, style and scripts around its data. That is compressed and in base 64, where
// no name can end an element.
[[nodiscard]] std::string make_document(std::string_view title, std::string_view json,
                                        std::string_view cells);

}  // namespace sprof::report::html
