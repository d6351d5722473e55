#include "cli/help.h"

#include <CLI/CLI.hpp>

#include "base/error.h"
#include "base/text.h"
#include "cli/help/interface.h"
#include "cli/terminal.h"

namespace sprof::cli {
namespace {

help::Option describe(const CLI::Option& parser) {
  help::Option option;
  for (const std::string& name : parser.get_snames()) option.flags.push_back("-" + name);
  for (const std::string& name : parser.get_lnames()) option.flags.push_back("--" + name);
  option.description = parser.get_description();
  if (parser.get_items_expected_max() == 0) return option;
  option.default_value = parser.get_default_str();
  // Such as TEXT:{auto,off}.
  const std::string type = parser.get_type_name();
  std::string_view rest = type;
  option.value = take_until(rest, ':');
  if (!rest.starts_with('{')) return option;
  for (rest = rest.substr(1, rest.find('}') - 1); !rest.empty();) {
    option.choices.emplace_back(take_until(rest, ','));
  }
  return option;
}

std::vector<help::Option> describe_options(const CLI::App& parser) {
  std::vector<help::Option> options;
  for (const CLI::Option* option : parser.get_options()) {
    if (!option->get_group().empty()) options.push_back(describe(*option));
  }
  return options;
}

help::Interface describe(const CLI::App& app) {
  help::Interface described{app.get_description(), {}};
  const auto is_shown = [](const CLI::App* parser) { return !parser->get_group().empty(); };
  for (const CLI::App* parser : app.get_subcommands(is_shown)) {
    described.commands.push_back({parser->get_name(), parser->get_description(),
                                  parser->get_footer(), describe_options(*parser),
                                  parser->get_prefix_command()});
  }
  return described;
}

std::vector<std::string> known_words(const CLI::App& parser) {
  std::vector<std::string> words;
  for (const help::Subcommand& command : describe(parser).commands) words.push_back(command.name);
  for (const help::Option& option : describe_options(parser)) {
    words.insert(words.end(), option.flags.begin(), option.flags.end());
  }
  return words;
}

}  // namespace

std::vector<Command> add_help_commands(CLI::App& app) {
  auto shell = std::make_shared<std::string>();
  CLI::App* completion = app.add_subcommand("completion", "Print a shell's completion script");
  completion->add_option("shell", *shell, "The shell")
      ->check(CLI::IsMember({"bash", "zsh"}))
      ->required();
  completion->footer("Example:\n  eval \"$(sprof completion bash)\"");
  CLI::App* manual = app.add_subcommand("manual", "Print the manual page's source")->group("");
  manual->footer("Example:\n  sprof manual | man -l -");
  const auto print = [&app](auto write) {
    write_output("", [&](std::ostream& out) { write(out, describe(app)); });
    return 0;
  };
  return {
      {completion,
       [=](const auto& /*from_dashes*/) {
         return print(*shell == "zsh" ? help::write_zsh_completion : help::write_bash_completion);
       }},
      {manual, [=](const auto& /*from_dashes*/) { return print(help::write_manual_page); }}};
}

std::optional<std::string> explain_unknown_word(const CLI::App& parser) {
  const std::vector<std::string> words = parser.remaining();
  if (words.empty() || words[0] == "--") return std::nullopt;
  const bool is_option = words[0].starts_with('-');
  if (!is_option && parser.get_parent() != nullptr) return std::nullopt;
  const std::string message =
      fmt::format("unknown {} {}.", is_option ? "option" : "command", words[0]);
  const std::string meant = help::closest_word(words[0], known_words(parser));
  if (!meant.empty()) return fmt::format("{} Did you mean {}?", message, meant);
  if (parser.get_prefix_command()) return message + " The job's own options go after --.";
  return is_option ? message : message + " To profile a program: sprof record -- COMMAND.";
}

}  // namespace sprof::cli
