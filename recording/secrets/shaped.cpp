#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "base/text.h"
#include "recording/secrets/clues.h"
#include "recording/secrets/search.h"

namespace sprof::recording {
namespace {

// `after` is the text that follows it.
using Confirm = bool (*)(std::string_view secret, std::string_view after);

bool is_no_stand_in(std::string_view secret, std::string_view /*after*/) {
  return !is_stand_in(secret);
}

bool is_generated(std::string_view secret, std::string_view /*after*/) {
  return looks_generated(secret);
}

// Not an image's tag before its digest, nor a port before a path.
bool is_password(std::string_view secret, std::string_view after) {
  const size_t digits = secret.find_first_not_of("0123456789");
  const bool is_port = digits != 0 && digits != std::string_view::npos && secret[digits] == '/';
  return !is_port && !after.starts_with("@sha256:") && !secret.starts_with('{') &&
         !is_stand_in(secret);
}

// Not the group of `docker run --user 1000:1000`.
bool is_no_number(std::string_view secret, std::string_view after) {
  return secret.find_first_not_of("0123456789") != std::string_view::npos &&
         is_no_stand_in(secret, after);
}

bool is_no_word(std::string_view secret, std::string_view /*after*/) {
  return secret.find_first_not_of("abcdefghijklmnopqrstuvwxyz.") != std::string_view::npos;
}

bool is_random(std::string_view secret, std::string_view after) {
  return !after.starts_with('/') && !after.starts_with('.') && looks_random(secret);
}

struct Shape {
  // Few texts have any of these, which spares compiling and running the pattern.
  std::vector<std::string_view> signs;
  const char* pattern;  // Its one group is the secret.
  Confirm confirm = is_no_stand_in;
  bool is_guess = false;
};

// In these, \x00 parts arguments.
const Shape kShapes[] = {
    // Keys that say whose they are.
    {{"hf_", "api_org_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "npm_", "gsk_", "r8_"},
     R"((?:^|[^A-Za-z\d])((?:hf|api_org|gh[pousr]|npm|gsk|r8)_[A-Za-z\d]{30,}))"},
    {{"hf_", "ghp_", "sk-", "xai-", "dapi", "k_live_", "k_test_"},
     R"((?:^|[^A-Za-z\d])((?:hf_|ghp_|dapi|[sr]k_(?:live|test)_)[A-Za-z\d]{16,}|(?:sk|xai)-[\w-]{16,}))",
     is_generated},
    {{"sk-", "github_pat_", "glpat-", "xox", "nvapi-", "wandb_v1_", "pypi-AgE", "AIza", "ya29."},
     R"((?:^|[^A-Za-z\d])((?:sk-(?:ant|proj|svcacct|or)-|github_pat_|glpat-|xox[abeprs]-|nvapi-|)"
     R"(wandb_v1_|pypi-AgE|AIza|ya29\.)[\w-]{16,}|sk-[A-Za-z\d]{20,}))"},
    {{"AKIA", "ASIA"}, R"((?:^|[^A-Za-z\d])(A[KS]IA[A-Z\d]{16})\b)"},
    {{"eyJ"}, R"((eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*))"},
    {{"PRIVATE KEY"}, R"(-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----([^-\x00]{32,}))"},
    // URLs.
    {{"@"}, R"(://[^\s\x00/:@"']*:([^\s\x00/"']+|[^\s\x00@"']+)@)", is_password},
    {{"@"}, R"(://[^\s\x00/:@"']+@[^\s\x00/:@"']+:([^\s\x00/"']+)@)", is_password},
    {{"@"}, R"(://([^\s\x00/:@"']+)(?::[^\s\x00/@"']*)?@)", is_generated},
    {{"@"}, R"((?:^|[\s\x00="'])[\w.-]+:([^\s\x00/:"']+)@\w)", is_password, true},
    {{"hooks.slack.com/", "/api/webhooks/"},
     R"((?:hooks\.slack\.com/\w+/|/api/webhooks/\d+/)([\w/-]{16,}))"},
    {{"api.telegram.org/"}, R"(api\.telegram\.org/bot(\d+:[\w-]+))"},
    {{"earer "}, R"(\b[Bb]earer +([\w.~+/=-]{8,}))", is_no_word},
    // Programs that take a password without saying so.
    {{"-user"},
     R"([\s\x00](?:--user|--proxy-user)[ \x00=]["']?[\w.@-]*:([^\s\x00"']+))",
     is_no_number},
    {{"curl"},
     R"(\bcurl\b(?:[^\n]|\\\n)*?[\s\x00]-[A-Za-z]*?[uU][ \x00]?["']?[\w.@-]*:([^\s\x00"']+))"},
    {{"mysql", "mariadb"},
     R"(\b(?:mysql|mariadb)\w*(?:[ \x00][^\s\x00;|&]+){0,12}?[ \x00]-p["']?([^\s\x00"']+))"},
    {{"sshpass", "login", "mongo"},
     R"(\b(?:sshpass|login|mongo\w*)(?:[ \x00][^\s\x00;|&]+){0,8}?[ \x00]-p[ \x00]?["']?([^\s\x00"']+))"},
    {{"redis-cli"},
     R"(\bredis-cli(?:[ \x00][^\s\x00;|&]+){0,8}?[ \x00]-a[ \x00]["']?([^\s\x00"']+))"},
    {{"login"},
     R"(\blogin(?:(?:[ \x00]--[^\s\x00]+){0,4}[ \x00]|\(["'])([\w-]{16,}))",
     is_generated},
    {{"auth", "Auth"}, R"((?:\bauth *= *|Auth)\(\s*["'][^"'\n]*["'],\s*["']([^"'\n]+))"},
};

// In a command there is no code, whose names can look like this too.
const Shape kRandomWord = {{""}, R"([\s\x00=,"']([A-Za-z\d][\w+-]{19,}))", is_random, true};

// Each is compiled when it is first needed, as `sprof record` must start quickly.
const RE2& pattern_of(const Shape& shape) {
  static std::mutex mutex;
  static std::map<const Shape*, RE2> compiled;
  const std::scoped_lock lock(mutex);
  return compiled.try_emplace(&shape, shape.pattern, RE2::Latin1).first->second;
}

void find(std::string_view text, const Shape& shape, std::vector<Find>& found) {
  if (std::ranges::none_of(shape.signs,
                           [&](std::string_view sign) { return contains(text, sign); }))
    return;
  const RE2& pattern = pattern_of(shape);
  re2::StringPiece groups[2];
  for (size_t at = 0;
       pattern.Match({text.data(), text.size()}, at, text.size(), RE2::UNANCHORED, groups, 2);) {
    const std::string_view secret(groups[1].data(), groups[1].size());
    at = static_cast<size_t>(secret.data() - text.data()) + secret.size();
    if (shape.confirm(secret, text.substr(at))) found.push_back({secret, shape.is_guess});
  }
}

}  // namespace

std::vector<Find> find_shaped_secrets(std::string_view text, TextKind kind) {
  std::vector<Find> found;
  for (const Shape& shape : kShapes) find(text, shape, found);
  if (kind == TextKind::kCommand) find(text, kRandomWord, found);
  return found;
}

}  // namespace sprof::recording
