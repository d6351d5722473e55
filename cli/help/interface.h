// The command line as plain data, read from the parser, so that nothing made from it can drift.
#pragma once

#include <ostream>
#include <string>
#include <vector>

namespace sprof::cli::help {

struct Option {
  std::vector<std::string> flags;  // Such as -o and --output. None for a positional argument.
  std::string value;               // What stands for its value, if it takes one.
  std::vector<std::string> choices;
  std::string description;
  std::string default_value;

  [[nodiscard]] bool takes_file() const {
    return value == "FILE" || value == "OUT" || value == "PROGRAM";
  }
};

struct Subcommand {
  std::string name;
  std::string description;
  std::string footer;
  std::vector<Option> options;
  bool wraps_a_command = false;
};

struct Interface {
  std::string description;
  std::vector<Subcommand> commands;
};

void write_bash_completion(std::ostream& out, const Interface& interface);
void write_zsh_completion(std::ostream& out, const Interface& interface);
void write_manual_page(std::ostream& out, const Interface& interface);

// The known word that `typed` was most likely meant to be; empty if none is close.
[[nodiscard]] std::string closest_word(std::string_view typed,
                                       const std::vector<std::string>& known);

}  // namespace sprof::cli::help
