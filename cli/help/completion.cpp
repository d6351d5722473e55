#include <fmt/ranges.h>

#include "cli/help/interface.h"

namespace sprof::cli::help {
namespace {

constexpr std::string_view kBashStart = R"sh(# Completion of sprof for bash.
_sprof() {
  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} flags= words= i
  COMPREPLY=()
  # bash splits --flag=value into three words.
  if [[ $word == = ]]; then
    word=
  elif [[ $before == = ]]; then
    before=${COMP_WORDS[COMP_CWORD - 2]}
  fi
  for ((i = 2; i < COMP_CWORD; i++)); do
    [[ ${COMP_WORDS[i]} == -- ]] || continue
    if declare -F _command_offset >/dev/null; then
      _command_offset $((i + 1))
    elif ((COMP_CWORD == i + 1)); then
      mapfile -t COMPREPLY < <(compgen -c -- "$word")
    fi
    return
  done
)sh";

// With nothing to offer, bash falls back to file names.
constexpr std::string_view kBashEnd = R"sh(  [[ $word != -* || -z $flags ]] || words=$flags
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}
complete -o default -F _sprof sprof
)sh";

constexpr std::string_view kZshEnd = R"sh(  esac
}

if [[ ${zsh_eval_context[-1]} == loadautofunc ]]; then
  _sprof "$@"
else
  compdef _sprof sprof
fi
)sh";

void write_bash_command(std::ostream& out, const Subcommand& command) {
  std::vector<std::string> flags;
  std::vector<std::string> words;
  out << fmt::format("    {})\n      case $before in\n", command.name);
  for (const Option& option : command.options) {
    flags.insert(flags.end(), option.flags.begin(), option.flags.end());
    if (option.flags.empty()) words = option.choices;
    if (option.flags.empty() || option.value.empty()) continue;
    std::string action = "compopt +o default 2>/dev/null";
    if (!option.choices.empty()) action = fmt::format("words='{}'", fmt::join(option.choices, " "));
    if (option.takes_file()) action = "return";
    out << fmt::format("        {}) {} ;;\n", fmt::join(option.flags, "|"), action);
  }
  out << fmt::format("        *) flags='{}' words='{}' ;;\n      esac ;;\n", fmt::join(flags, " "),
                     fmt::join(words, " "));
}

// For use between single quotes, in a specification for _arguments or _describe.
std::string zsh_text(std::string_view text) {
  std::string quoted;
  for (const char letter : text) {
    if (letter == '[' || letter == ']' || letter == ':' || letter == '\\') quoted += '\\';
    quoted += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  }
  return quoted;
}

std::string zsh_value(const Option& option) {
  if (option.value.empty()) return {};
  std::string action = option.takes_file() ? "_files" : " ";
  if (option.value == "PID") action = "_pids";
  if (!option.choices.empty()) action = fmt::format("({})", fmt::join(option.choices, " "));
  return fmt::format(":{}:{}", zsh_text(option.value), action);
}

void write_zsh_command(std::ostream& out, const Subcommand& command) {
  out << fmt::format("    {})\n      _arguments -S", command.name);
  for (const Option& option : command.options) {
    if (option.flags.empty()) out << fmt::format(" \\\n        '*{}'", zsh_value(option));
    for (const std::string& flag : option.flags) {
      const bool may_join = flag.starts_with("--") && !option.value.empty();
      out << fmt::format(" \\\n        '*{}{}[{}]{}'", flag, may_join ? "=" : "",
                         zsh_text(option.description), zsh_value(option));
    }
  }
  out << (command.wraps_a_command ? " \\\n        '*:::command:_normal' ;;\n" : " ;;\n");
}

}  // namespace

void write_bash_completion(std::ostream& out, const Interface& interface) {
  out << kBashStart << "  ((COMP_CWORD > 1)) || flags='--help --version' words='";
  for (const Subcommand& command : interface.commands) out << ' ' << command.name;
  out << "'\n  ((COMP_CWORD == 1)) || case ${COMP_WORDS[1]} in\n";
  for (const Subcommand& command : interface.commands) write_bash_command(out, command);
  out << "  esac\n" << kBashEnd;
}

void write_zsh_completion(std::ostream& out, const Interface& interface) {
  out << "#compdef sprof\n\n_sprof() {\n  local -a subcommands=(\n";
  for (const Subcommand& command : interface.commands) {
    out << fmt::format("    '{}:{}'\n", command.name, zsh_text(command.description));
  }
  out << "  )\n  if ((CURRENT == 2)); then\n"
         "    _arguments --help --version '1: :{_describe command subcommands}'\n    return\n  fi\n"
         "  shift words\n  ((CURRENT--))\n  case $words[1] in\n";
  for (const Subcommand& command : interface.commands) write_zsh_command(out, command);
  out << kZshEnd;
}

}  // namespace sprof::cli::help
