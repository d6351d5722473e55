// Finds credentials in text, in time that is linear in its length.
#pragma once

#include <string_view>
#include <vector>

namespace sprof::recording {

enum class TextKind {
  kPlain,
  kCommand,  // With a NUL between arguments.
  kSource,   // Outside its strings and comments, a bare word is a variable and no secret.
};

struct Find {
  std::string_view text;
  bool is_guess = false;  // It may well be a run's name or id, which paths and classes share.
};

// These return parts of `text`, which may overlap.

// What follows a name such as `--token` or `API_KEY`.
[[nodiscard]] std::vector<Find> find_named_secrets(std::string_view text, TextKind kind);

// What has the form of a known service's key, or stands in a password's place in a URL or command.
[[nodiscard]] std::vector<Find> find_shaped_secrets(std::string_view text, TextKind kind);

}  // namespace sprof::recording
