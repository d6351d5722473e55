#include "recording/program_name.h"

#include <algorithm>
#include <span>

#include "base/files.h"
#include "base/text.h"

namespace sprof::recording {
namespace {

using Words = std::span<const std::string>;

// A process that sets its title puts all of it in the first argument, and may leave empty ones.
std::vector<std::string> words_of(const std::vector<std::string>& command) {
  if (command.empty()) return {};
  const bool is_alone = std::all_of(command.begin() + 1, command.end(),
                                    [](const std::string& argument) { return argument.empty(); });
  if (!is_alone && command[0].find_first_of("/.") == 0) return command;
  std::vector<std::string> words;
  for (std::string_view title = trim(command[0]); !title.empty();)
    words.emplace_back(take_word(title));
  if (words.empty()) words.emplace_back();
  if (!is_alone) words.insert(words.end(), command.begin() + 1, command.end());
  return words;
}

bool is_python(std::string_view program) {
  const std::string_view name = base_name(program);
  const size_t end = std::min(name.size(), name.find_first_of("0123456789"));
  constexpr std::string_view kNames[] = {"python", "pypy", "ipython"};
  return std::ranges::count(kNames, name.substr(0, end)) != 0;
}

bool is_interpreter(std::string_view program) {
  constexpr std::string_view kNames[] = {"sh", "bash", "dash", "zsh", "perl", "ruby", "node"};
  return std::ranges::count(kNames, base_name(program)) != 0;
}

bool is_path(std::string_view word) {
  return !word.empty() && !word.starts_with('-') &&
         word.find_first_of(" \t\n=:") == std::string_view::npos;
}

std::vector<std::string> script_of_python(Words arguments) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string& word = arguments[i];
    if (word == "-") break;
    if (!word.starts_with('-')) return {word};
    if (word == "--check-hash-based-pycs") ++i;
    // Short options may share a word, and these take the rest of it or else the next.
    const size_t at = word.starts_with("--") ? std::string::npos : word.find_first_of("cmWX");
    if (at == std::string::npos) continue;
    if (word[at] == 'c') return {"-c"};
    const std::string value = at + 1 < word.size()     ? word.substr(at + 1)
                              : ++i < arguments.size() ? arguments[i]
                                                       : "";
    if (word[at] == 'm') return {"-m", value};
  }
  return {};
}

// For torchrun, srun, uv and the like, whose options only they know.
std::vector<std::string> script_of_launcher(std::string_view program, Words arguments) {
  if (is_interpreter(program) && !arguments.empty() && is_path(arguments[0])) return {arguments[0]};
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string& word = arguments[i];
    if (word == "-m" && base_name(program) == "torchrun")
      return script_of_python(arguments.subspan(i));
    if (!is_path(word)) continue;
    if (word.ends_with(".py") || word.ends_with(".sh")) return {word};
    if (!is_python(word)) continue;
    std::vector<std::string> script = script_of_python(arguments.subspan(i + 1));
    script.emplace(script.begin(), base_name(word));
    return script;
  }
  return {};
}

}  // namespace

std::vector<std::string> program_and_script(const std::vector<std::string>& command) {
  const std::vector<std::string> words = words_of(command);
  if (words.empty()) return {};
  const Words arguments = Words(words).subspan(1);
  std::vector<std::string> kept =
      is_python(words[0]) ? script_of_python(arguments) : script_of_launcher(words[0], arguments);
  kept.insert(kept.begin(), words[0]);
  return kept;
}

}  // namespace sprof::recording
