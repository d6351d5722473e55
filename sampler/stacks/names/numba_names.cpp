#include "sampler/stacks/names/numba_names.h"

#include "base/text.h"
#include "symbolizer/demangle.h"

namespace sprof::python {
namespace {

constexpr size_t kMaxParts = 4'000;
constexpr std::string_view kMadeUp = "<dynamic>.";

// The byte that `_c3` or the like stands for at `at`, or zero.
uint64_t escaped_byte(std::string_view text, size_t at) {
  return at + 3 <= text.size() && text[at] == '_' ? leading_number(text.substr(at + 1, 2), 16) : 0;
}

// An underscore is not itself escaped, so `conv_2d` must stay. Beyond ASCII's letters and digits, a
// name can only have UTF-8, and the brackets of `<locals>`.
std::string unescape(std::string_view text) {
  if (text.starts_with("_3c") && text.ends_with("_3e") && text.size() > 6) {
    return "<" + unescape(text.substr(3, text.size() - 6)) + ">";
  }
  std::string plain;
  while (!text.empty()) {
    const uint64_t lead = escaped_byte(text, 0);
    const size_t length = lead < 0xc2 ? 0 : (lead < 0xe0 ? 2 : (lead < 0xf0 ? 3 : 4));
    std::string character(1, static_cast<char>(lead));
    while (character.size() < length && escaped_byte(text, 3 * character.size()) >> 6 == 2) {
      character += static_cast<char>(escaped_byte(text, 3 * character.size()));
    }
    plain += character.size() == length ? std::string_view(character) : text.substr(0, 1);
    text.remove_prefix(character.size() == length ? 3 * length : 1);
  }
  return plain;
}

struct NumbaFunction {
  std::string name;
  bool is_wrapper = false;
};

// A symbol is `_ZN`, each part of the dotted name after its length, and a version such as `B2v1`.
// A wrapper has `cpython` for a first part, or a word and a dot before it all.
std::optional<NumbaFunction> parse(std::string_view symbol) {
  const size_t start = symbol.find("_ZN");
  if (start == std::string_view::npos) return std::nullopt;
  NumbaFunction function{"", start != 0};
  symbol.remove_prefix(start + 3);
  if (symbol.starts_with("7cpython")) {
    function.is_wrapper = true;
    symbol.remove_prefix(8);
  }
  while (const uint64_t length = leading_number(symbol)) {
    const size_t digits = symbol.find_first_not_of("0123456789");
    if (digits == std::string_view::npos || length > symbol.size() - digits) return std::nullopt;
    const std::string part = unescape(symbol.substr(digits, length));
    symbol.remove_prefix(digits + length);
    if (function.name.empty() && part == "__main__") continue;
    function.name += (function.name.empty() ? "" : ".") + part;
  }
  const bool has_version = symbol.size() > 2 && symbol[0] == 'B' && symbol[2] == 'v';
  return has_version && !function.name.empty() ? std::optional(function) : std::nullopt;
}

}  // namespace

// A function's object is the first to hold both that function and its parts.
void NumbaNames::add_object(const std::vector<symbolizer::JitFunction>& functions) {
  if (parts_.size() > kMaxParts) parts_.clear();
  std::string owner;
  std::vector<Part*> parts;
  for (const symbolizer::JitFunction& function : functions) {
    const std::optional<NumbaFunction> known = parse(function.symbol);
    symbolizer::CodeNames::Entry entry{
        function.start, function.size,
        known ? known->name : symbolizer::short_name(function.symbol), known && known->is_wrapper};
    if (entry.name.starts_with(kMadeUp) && contains(entry.name, ".__numba_")) {
      parts.push_back(&parts_[entry.name]);
      parts.back()->copies.push_back(entry);
    } else if (known && function.is_global && owner.empty()) {
      owner = entry.name;
    }
    names_.add(std::move(entry));
  }
  for (Part* part : parts) {
    if (part->owner.empty()) part->owner = owner;
    if (part->owner.empty()) continue;
    for (symbolizer::CodeNames::Entry& copy : std::exchange(part->copies, {})) {
      copy.name = part->owner;
      names_.add(std::move(copy));
    }
  }
}

}  // namespace sprof::python
