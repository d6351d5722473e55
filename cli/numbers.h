// Checks of the options that take numbers. CLI11 alone would read 010 as eight, let -1 wrap around,
// and take the empty value of an unset shell variable for no option at all.
#pragma once

#include <CLI/CLI.hpp>

namespace sprof::cli {

// For Option::transform(). `wanted` says what to give, as in "a number of rows".
[[nodiscard]] CLI::Validator whole_number(uint64_t least, uint64_t most, std::string wanted);
[[nodiscard]] CLI::Validator process_id();
[[nodiscard]] CLI::Validator step_count();

// For Option::check(), where the text is parsed later.
[[nodiscard]] CLI::Validator has_value();

}  // namespace sprof::cli
