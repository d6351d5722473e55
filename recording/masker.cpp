#include "recording/masker.h"

#include <unistd.h>

#include <algorithm>

#include "base/text.h"
#include "recording/secrets/clues.h"

namespace sprof::recording {
namespace {

constexpr std::string_view kMask = "***";
constexpr size_t kMostKnown = 128;
constexpr size_t kShortestKnown = 8;
constexpr size_t kLongestKnown = 4096;
// Names and commands are cut at a length, which may leave a secret's start.
constexpr size_t kShortestStart = 12;

std::vector<Find> find_secrets(std::string_view text, TextKind kind) {
  std::vector<Find> found = find_named_secrets(text, kind);
  for (const Find& secret : find_shaped_secrets(text, kind)) found.push_back(secret);
  return found;
}

void find_copies(std::string_view text, std::string_view secret, std::vector<Find>& found) {
  const std::string_view start = secret.substr(0, kShortestStart);
  for (size_t at = 0; (at = text.find(start, at)) != std::string_view::npos;) {
    const std::string_view part = text.substr(at, secret.size());
    const bool is_copy = secret.starts_with(part);
    if (is_copy) found.push_back({part});
    at += is_copy ? part.size() : 1;
  }
}

std::vector<std::string> own_environment() {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
  return entries;
}

std::string without(std::string_view text, std::vector<Find> secrets) {
  std::ranges::sort(secrets, {}, [](const Find& secret) { return secret.text.data(); });
  std::string result;
  size_t done = 0;
  for (const auto& [secret, is_guess] : secrets) {
    const auto start = static_cast<size_t>(secret.data() - text.data());
    if (start > done || result.empty())
      result.append(text.substr(done, start - done)).append(kMask);
    for (done = std::max(done, start); done < start + secret.size(); ++done) {
      if (text[done] == '\n' || text[done] == '\0') result += text[done];
    }
  }
  return result.append(text.substr(done));
}

}  // namespace

void Masker::learn_from(const std::vector<std::string>& environment) {
  for (std::string_view value : environment) {
    const std::string_view name = take_until(value, '=');
    if (value.size() < kShortestKnown || value.size() > kLongestKnown) continue;
    const Secrecy secrecy = secrecy_of(name);
    if (secrecy == Secrecy::kCertain ? !is_stand_in(value) && !is_working_directory(name, value)
                                     : secrecy == Secrecy::kPossible && looks_generated(value)) {
      learn({value});
    }
    if (!contains(value, "://")) continue;
    for (const Find& secret : find_secrets(value, TextKind::kPlain)) learn(secret);
  }
}

void Masker::learn(Find find) {
  const std::string_view secret = find.text;
  std::deque<std::string>& known = find.is_guess ? guessed_ : known_;
  // With `postgres` for a password, every path and function of that name would go.
  constexpr size_t kLongestWord = 16;
  const bool is_word =
      secret.size() < kLongestWord &&
      secret.find_first_not_of("abcdefghijklmnopqrstuvwxyz_-.", 1) == std::string_view::npos;
  if (is_word || secret.size() < kShortestKnown || secret.size() > kLongestKnown ||
      std::ranges::count(known, secret) != 0) {
    return;
  }
  // The first ones are the job's own, and outlast those that its children come and go with.
  if (known.size() == kMostKnown) known.erase(known.begin() + kMostKnown / 2);
  known.emplace_back(secret);
}

void Masker::find_known(std::string_view text, TextKind kind, std::vector<Find>& found) const {
  static const Masker kOwn = [] {
    Masker own;
    own.learn_from(own_environment());
    return own;
  }();
  for (const std::string& secret : kOwn.known_) find_copies(text, secret, found);
  for (const std::string& secret : known_) find_copies(text, secret, found);
  if (kind != TextKind::kCommand) return;
  for (const std::string& secret : guessed_) find_copies(text, secret, found);
}

std::string Masker::masked(std::string text, TextKind kind) const {
  // Most of a recording's text is C++ symbols.
  if (kind == TextKind::kPlain && text.starts_with("_ZN")) return text;
  std::vector<Find> found = find_secrets(text, kind);
  find_known(text, kind, found);
  return found.empty() ? std::move(text) : without(text, std::move(found));
}

void Masker::mask_command(std::vector<std::string>& command) {
  if (command.empty()) return;
  std::string joined;
  for (std::string& argument : command) {
    std::ranges::replace(argument, '\0', ' ');
    joined.append(argument).push_back('\0');
  }
  joined.pop_back();
  std::vector<Find> found = find_secrets(joined, TextKind::kCommand);
  for (const Find& secret : found) learn(secret);
  find_known(joined, TextKind::kCommand, found);
  if (found.empty()) return;
  const std::string result = without(joined, std::move(found));
  std::string_view rest = result;
  for (std::string& argument : command) argument = take_until(rest, '\0');
}

Session Masker::masked(Session session) {
  mask_command(session.command);
  return session;
}

Process Masker::masked(Process process) {
  mask_command(process.command);
  process.directory = masked(std::move(process.directory));
  process.rank = masked(std::move(process.rank));
  return process;
}

Thread Masker::masked(Thread thread) const {
  thread.name = masked(std::move(thread.name));
  thread.python_name = masked(std::move(thread.python_name));
  return thread;
}

Progress Masker::masked(Progress progress) const {
  progress.region = masked(std::move(progress.region));
  return progress;
}

}  // namespace sprof::recording
