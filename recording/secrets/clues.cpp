#include "recording/secrets/clues.h"

#include <re2/re2.h>

#include <algorithm>
#include <string>

namespace sprof::recording {
namespace {

enum class Letter { kLower, kUpper, kDigit, kOther };

Letter class_of(char letter) {
  if (letter >= 'a' && letter <= 'z') return Letter::kLower;
  if (letter >= 'A' && letter <= 'Z') return Letter::kUpper;
  return letter >= '0' && letter <= '9' ? Letter::kDigit : Letter::kOther;
}

// "--wandb.apiKey" gives "_wandb_api_key".
std::string as_words(std::string_view name) {
  std::string words;
  Letter previous = Letter::kOther;
  for (const char letter : name) {
    const Letter kind = class_of(letter);
    const bool begins_word = previous == Letter::kOther ||
                             (previous == Letter::kLower && kind == Letter::kUpper) ||
                             (previous == Letter::kDigit) != (kind == Letter::kDigit);
    previous = kind;
    if (kind == Letter::kOther) continue;
    if (begins_word) words += '_';
    words += kind == Letter::kUpper ? static_cast<char>(letter - 'A' + 'a') : letter;
  }
  return words;
}

bool matches(std::string_view text, const RE2& pattern) {
  return RE2::PartialMatch({text.data(), text.size()}, pattern);
}

}  // namespace

Secrecy secrecy_of(std::string_view name) {
  // A language model's tokens, keys that are no secret, and facts about a credential.
  static const RE2 kHarmless(
      "_(?:pad|padding|eos|bos|unk|sep|cls|mask|eot|eod|start|end|stop|special|per|next|new|"
      "first|last|image|video|audio|prefix|suffix|placeholder|initializer|class|blank|delimiter)_"
      "token$|_(?:max|min|num)_(?:.*_)?token$|"
      "_(?:cache|sort|public|primary|partition)_key$|"
      "_(?:file|path|dir|name|env|sock|url|type|length|size)$|_token_ids?$");
  static const RE2 kCertain(
      "(?:passw(?:or)?d|passphrase|secret|token|_pwd|_credentials?|_authorization|_auth|_cookie|"
      "_(?:db|pg|sql|mysql|redis|smtp|ftp|proxy|user|admin|ssh)_?pass|^_pass|"
      "(?:api|access|secret|private|account|app|auth|license|master|subscription|encryption|"
      "signing|"
      "_hf|wandb|openai|comet|kaggle)_?key)(?:_\\d+)?$");
  static const RE2 kPossible(
      "(?:passw(?:or)?d|secrets?|token|keys?|_pass|_auth|_sig|_signature|_credentials?)(?:_|$)");
  const std::string words = as_words(name);
  if (matches(words, kHarmless)) return Secrecy::kNone;
  if (matches(words, kCertain)) return Secrecy::kCertain;
  return matches(words, kPossible) ? Secrecy::kPossible : Secrecy::kNone;
}

bool is_stand_in(std::string_view value) {
  static const RE2 kStandIn(
      R"(^(?:|\*+|\.\.\.|<[^<>]*>|\[\w*\]|\$[A-Z_]+|\$[({].*|\{[^"':]*\}?|%(?:\(\w+\))?[sdr]|)"
      R"(-?\d{1,3}|\d*\.\d+|(?i:true|false|none|null|yes|no)|)"
      R"((?:~|\.\.?)?/[a-z_.][a-z\d_.-]*(?:/[\w.@-]*)*)$)",
      RE2::Latin1);
  return matches(value, kStandIn);
}

bool is_working_directory(std::string_view name, std::string_view value) {
  return as_words(name) == "_pwd" && value.find_first_of("/.~") == 0;
}

bool looks_generated(std::string_view value) {
  constexpr size_t kLeastRun = 16;
  static const RE2 kUuid(R"((?i)[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})", RE2::Latin1);
  size_t digits = 0;
  size_t letters = 0;
  for (const char letter : value) {
    const Letter kind = class_of(letter);
    if (kind == Letter::kOther) {
      digits = letters = 0;
      continue;
    }
    ++(kind == Letter::kDigit ? digits : letters);
    if (digits >= 2 && letters >= 2 && digits + letters >= kLeastRun) return true;
  }
  return looks_random(value) || matches(value, kUuid);
}

bool looks_random(std::string_view word) {
  constexpr size_t kLeastSize = 20;
  // A model's name, such as DeBERTaV3_SQuADv2_LoRA, is short and made of shorter pieces.
  constexpr size_t kLongestName = 40;
  static const RE2 kLongPiece(R"([A-Za-z\d]{16})", RE2::Latin1);
  if (word.size() < kLongestName && !matches(word, kLongPiece)) return false;
  size_t changes = 0;
  size_t upper = 0;
  size_t lower = 0;
  size_t others = 0;
  Letter previous = Letter::kOther;
  for (const char letter : word) {
    const Letter kind = class_of(letter);
    upper += kind == Letter::kUpper ? 1 : 0;
    lower += kind == Letter::kLower ? 1 : 0;
    others += kind == Letter::kOther ? 1 : 0;
    const bool continues_word = previous == Letter::kUpper && kind == Letter::kLower;
    if (kind != previous && kind != Letter::kOther && previous != Letter::kOther &&
        !continues_word) {
      ++changes;
    }
    previous = kind;
  }
  // Random text changes class at over two in five places, and has as many capitals as not.
  const size_t size = word.size();
  return size >= kLeastSize && 4 * changes >= size &&
         4 * std::min(upper, lower) >= size - size / 8 && 10 * others <= size;
}

}  // namespace sprof::recording
