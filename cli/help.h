#pragma once

#include <optional>
#include <string>

#include "cli/command.h"

namespace sprof::cli {

// Adds `completion`, and `manual`, which is for the build.
std::vector<Command> add_help_commands(CLI::App& app);

// A message for the first word that the parser did not know, with what may have been meant.
[[nodiscard]] std::optional<std::string> explain_unknown_word(const CLI::App& parser);

}  // namespace sprof::cli
