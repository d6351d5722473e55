#include "cli/numbers.h"

#include <fmt/core.h>

#include <climits>

#include "base/text.h"
#include "base/units.h"

namespace sprof::cli {

CLI::Validator whole_number(uint64_t least, uint64_t most, std::string wanted) {
  const auto rewrite = [least, most, wanted = std::move(wanted)](std::string& text) -> std::string {
    const std::string_view digits = trim(text);
    const char* last = digits.data() + digits.size();
    uint64_t number = 0;
    const auto [end, error] = std::from_chars(digits.data(), last, number);
    if (end == last && (error == std::errc::result_out_of_range || number > most)) {
      return fmt::format("'{}' is too large. Give at most {}", text, format_count(most));
    }
    if (error != std::errc() || end != last || number < least)
      return fmt::format("'{}' is not {}", text, wanted);
    text = std::to_string(number);
    return {};
  };
  return {rewrite, ""};
}

CLI::Validator process_id() { return whole_number(1, INT_MAX, "the id of one process"); }

CLI::Validator step_count() {
  constexpr uint64_t kMostSteps = 1'000'000'000'000;
  return whole_number(1, kMostSteps, "a count of steps. Give a whole number, from 1 up");
}

CLI::Validator has_value() {
  const auto check = [](const std::string& text) -> std::string {
    return text.empty() ? "the value is empty. Give one, or leave the option out" : "";
  };
  return {check, ""};
}

}  // namespace sprof::cli
