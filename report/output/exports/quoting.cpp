#include "report/output/exports/quoting.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/safe_text.h"
#include "base/text.h"
#include "report/output/json_text.h"

namespace sprof::report {

std::string json_string(std::string_view text) { return json_text(printable(text)); }

std::string escape_markup(std::string_view text) {
  std::string escaped;
  for (const char letter : printable(text)) {
    if (contains("&<>\"'", {&letter, 1})) {
      escaped += fmt::format("&#{};", int{letter});
    } else {
      escaped += letter;
    }
    // XML forbids U+FFFE and U+FFFF, which become U+FFFD.
    if (escaped.ends_with("\xef\xbf\xbe") || escaped.ends_with("\xef\xbf\xbf")) {
      escaped.back() = '\xbd';
    }
  }
  return escaped;
}

}  // namespace sprof::report
