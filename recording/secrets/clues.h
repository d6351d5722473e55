// What a name or a value says about being a credential.
#pragma once

#include <string_view>

namespace sprof::recording {

enum class Secrecy {
  kNone,
  kPossible,  // Such as `key`, which more often is something else. The value decides.
  kCertain,
};

// Of an option, a variable, a header or a field, in any of their spellings.
[[nodiscard]] Secrecy secrecy_of(std::string_view name);

// A word that stands where a credential could and is none: `<pad>`, `$TOKEN`, `None`, a path.
[[nodiscard]] bool is_stand_in(std::string_view value);

// `pwd` is a password, unless it is the working directory.
[[nodiscard]] bool is_working_directory(std::string_view name, std::string_view value);

// Has a long run of letters and digits, or is a UUID. So is a hash, so this needs another clue.
[[nodiscard]] bool looks_generated(std::string_view value);

// Mixes cases and digits as no name and no hexadecimal hash does.
[[nodiscard]] bool looks_random(std::string_view word);

}  // namespace sprof::recording
