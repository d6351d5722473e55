#include <re2/re2.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "base/text.h"
#include "recording/secrets/clues.h"
#include "recording/secrets/search.h"

namespace sprof::recording {
namespace {

using namespace std::string_view_literals;

// How far from its name a value is judged. It bounds the work for each name.
constexpr size_t kReach = 256;

bool consume(std::string_view& text, const RE2& pattern) {
  re2::StringPiece rest(text.data(), text.size());
  if (!RE2::Consume(&rest, pattern)) return false;
  text.remove_prefix(text.size() - rest.size());
  return true;
}

bool is_all(std::string_view text, const RE2& pattern) {
  return RE2::FullMatch({text.data(), text.size()}, pattern);
}

// Follows source text far enough to know whether a place is in a string or a comment.
class Quoting {
 public:
  explicit Quoting(std::string_view text) : text_(text) {}

  // Only forwards.
  void move_to(size_t place) {
    for (; at_ < place; ++at_) {
      const char letter = text_[at_];
      const std::string_view rest = text_.substr(at_);
      if (letter == '\n') {
        if (quotes_.size() == 1) quotes_ = {};
        in_comment_ = false;
      } else if (!quotes_.empty()) {
        if (letter == '\\') ++at_;
        if (rest.starts_with(quotes_)) at_ += std::exchange(quotes_, {}).size() - 1;
      } else if (!in_comment_) {
        in_comment_ = letter == '#';
        if (letter != '"' && letter != '\'') continue;
        quotes_ = rest.substr(0, rest.starts_with(std::string(3, letter)) ? 3 : 1);
        at_ += quotes_.size() - 1;
      }
    }
  }

  [[nodiscard]] bool is_ended_by(char quote) const { return quotes_ == std::string{quote}; }
  [[nodiscard]] bool is_code() const { return quotes_.empty() && !in_comment_; }

 private:
  std::string_view text_;
  size_t at_ = 0;
  std::string_view quotes_;  // Those that began the string.
  bool in_comment_ = false;
};

// How a value is set off from its name.
enum class Link { kQuotes, kNextString, kEquals, kSpace, kColon, kNextArgument };

struct Lead {
  Link link;
  size_t size;  // From the name's end to the value's start.
};

std::optional<Lead> find_lead(std::string_view name, std::string_view after) {
  // name = "x", "name": "x", env["name"] = "x", name: str = ("x", char name[] = "x",
  // name = given or "x", name = SecretStr("x")
  static const RE2 kAssigned(
      R"((?:\\?["'])?(?:\[?\])?(?: *: *[\w.\[\]| ]+)? *(?::=|=>|==|=\s*|:) *)"
      R"((?:[\w.]+(?:\([^()\n]*\))? +or +)?(?:(?:Secret\w*\(|[(\[])\s*)?[rbfu]{0,2}(?:\\?["']|"""|''')|)"
      R"(["'](?:, *[^(),]+)*?,\s*default *= *["'])",
      [] {
        RE2::Options options(RE2::Latin1);
        options.set_longest_match(true);
        return options;
      }());
  static const RE2 kSpacedQuote(R"((?:[ \t]|\\\n)+\\?["'])", RE2::Latin1);
  // ["--name", "x"], getenv("NAME", "x")
  static const RE2 kNextString(R"(["'],\s*["'])", RE2::Latin1);
  static const RE2 kVariable("[A-Z][A-Z\\d_]+", RE2::Latin1);
  static const RE2 kSpace(R"((?:[ \t]|\\\n)+)", RE2::Latin1);
  static const RE2 kColon(R"(: *)", RE2::Latin1);
  // As `aws configure set` and #define have it.
  const bool is_setting = name.starts_with("aws_") || is_all(name, kVariable);
  const bool is_option = name.starts_with('-');
  std::string_view rest = after;
  const auto lead = [&](Link link) { return Lead{link, after.size() - rest.size()}; };
  if (consume(rest, kAssigned)) return lead(Link::kQuotes);
  if (is_option || is_setting) {
    if (consume(rest, kSpacedQuote)) return lead(Link::kQuotes);
    if (consume(rest, kNextString)) return lead(Link::kNextString);
  }
  static const RE2 kYacsOption(R"([A-Z\d_]+\.[A-Z\d_.]+)", RE2::Latin1);
  if (after.starts_with('\0') && is_all(name, kYacsOption)) return Lead{Link::kNextArgument, 1};
  if (is_option || name.starts_with("aws_")) {
    if (after.starts_with('\0')) return Lead{Link::kNextArgument, 1};
    if (consume(rest, kSpace)) return lead(Link::kSpace);
  }
  if (after.starts_with('=') && !after.starts_with("==")) return Lead{Link::kEquals, 1};
  if (!after.starts_with("::") && consume(rest, kColon)) return lead(Link::kColon);
  return std::nullopt;
}

std::string_view up_to(std::string_view text, std::string_view ends) {
  return text.substr(0, text.find_first_of(ends));
}

std::string_view quoted_value(std::string_view text, char quote, bool is_escaped) {
  size_t end = 0;
  for (; end < text.size() && text[end] != quote && text[end] != '\n' && text[end] != '\0'; ++end) {
    if (text[end] != '\\' || end + 1 == text.size()) continue;
    if (is_escaped && text[end + 1] == quote) break;
    ++end;
  }
  return text.substr(0, end);
}

std::string_view bare_value(std::string_view text) {
  static const RE2 kNextField(R"((,[\w.-]+[=:]))", RE2::Latin1);
  text = up_to(text, " \t\r\n\"'`;&\\\0"sv);
  if (re2::StringPiece next; RE2::PartialMatch({text.data(), text.size()}, kNextField, &next)) {
    text = text.substr(0, static_cast<size_t>(next.data() - text.data()));
  }
  return text.substr(0, text.find_last_not_of(",)}]") + 1);
}

class Search {
 public:
  Search(std::string_view text, TextKind kind) : text_(text), kind_(kind), quoting_(text) {}

  // The secret that follows `name`, or nothing.
  Find value_of(std::string_view name) {
    const auto start = static_cast<size_t>(name.data() - text_.data());
    const size_t end = start + name.size();
    std::optional<Lead> lead = find_lead(name, text_.substr(end, kReach));
    if (!lead) return {};
    const Secrecy secrecy = weigh(name, start, lead->link);
    if (secrecy == Secrecy::kNone) return {};
    std::string_view rest = text_.substr(end + lead->size);
    const bool is_quoted = lead->link == Link::kQuotes || lead->link == Link::kNextString;
    const std::string_view link = text_.substr(end, lead->size);
    const char quote = is_quoted ? link.back() : '\0';
    const bool is_escaped = link.ends_with(std::string{'\\', quote});
    if (kind_ == TextKind::kSource) {
      quoting_.move_to(end + lead->size - (is_quoted ? 1 : 0));
      // As in "?token=" + token.
      if (is_quoted && !is_escaped && quoting_.is_ended_by(quote)) return {};
    }
    const bool is_rest_of_argument = lead->link == Link::kNextArgument ||
                                     (lead->link == Link::kEquals && begins_argument(start));
    static const RE2 kScheme("(?i:bearer|basic|token) +", RE2::Latin1);
    const bool has_scheme = consume(rest, kScheme);
    const auto cut = [&](std::string_view from) {
      if (is_quoted) return quoted_value(from, quote, is_escaped);
      if (is_rest_of_argument) return up_to(from, "\0"sv);
      // A header has all its cookies on one line.
      return name.ends_with("ookie") && lead->link == Link::kColon ? up_to(from, "\n\"'\0"sv)
                                                                   : bare_value(from);
    };
    const std::string_view value = cut(rest.substr(0, kReach));
    if (is_stand_in(value) || is_working_directory(name, value)) return {};
    const bool is_spelled_out = (has_scheme && (is_quoted || !is_in_code())) ||
                                is_literal(name, value, lead->link, is_rest_of_argument);
    const bool is_certain = secrecy == Secrecy::kCertain && is_spelled_out;
    if (!is_certain && (!looks_generated(value) || is_expression(value))) return {};
    return {cut(rest), !is_certain};
  }

 private:
  [[nodiscard]] Secrecy weigh(std::string_view name, size_t start, Link link) const {
    static const RE2 kSwitch("--?(?:use|no|with|without|ask|skip|disable|enable)[_-].*",
                             RE2::Latin1);
    static const RE2 kSigning("(?i)(?:.*[_-])?(?:sig|signature)|key", RE2::Latin1);
    const Secrecy secrecy = secrecy_of(name);
    const bool is_in_query = start > 0 && (text_[start - 1] == '?' || text_[start - 1] == '&');
    if (is_in_query && link == Link::kEquals && is_all(name, kSigning)) return Secrecy::kCertain;
    // What follows a switch is not its value.
    const bool is_apart =
        link == Link::kSpace || link == Link::kNextArgument || link == Link::kNextString;
    return is_apart && is_all(name, kSwitch) ? std::min(secrecy, Secrecy::kPossible) : secrecy;
  }

  // A process title, and the argument of `sh -c`, hold many words.
  [[nodiscard]] bool begins_argument(size_t place) const {
    static const RE2 kScriptOption(R"(\x00-[a-z]*c$)", RE2::Latin1);
    std::string_view before = text_.substr(0, place);
    before = before.substr(0, before.find_last_not_of('+') + 1);  // Hydra's ++name=value.
    if (kind_ != TextKind::kCommand || !before.ends_with('\0')) return false;
    before.remove_suffix(1);
    before.remove_prefix(before.size() - std::min<size_t>(before.size(), 8));
    return !RE2::PartialMatch({before.data(), before.size()}, kScriptOption);
  }

  [[nodiscard]] bool is_in_code() const { return kind_ == TextKind::kSource && quoting_.is_code(); }

  static bool is_expression(std::string_view value) {
    static const RE2 kCallOrItem(R"([A-Za-z_][\w.]*[(\[].*)", RE2::Latin1);
    return is_all(value, kCallOrItem);
  }

  // As opposed to code, prose, or the next option.
  [[nodiscard]] bool is_literal(std::string_view name, std::string_view value, Link link,
                                bool is_rest_of_argument) const {
    static const RE2 kOption(R"(--[\w.-]+(?:=.*)?|-\w)", RE2::Latin1);
    static const RE2 kVariable("[A-Z][A-Z_]+", RE2::Latin1);
    static const RE2 kWord(R"([A-Za-z_.:|\[\]]+|\d+)", RE2::Latin1);
    constexpr size_t kShortestToken = 8;
    if (link != Link::kQuotes && link != Link::kEquals && is_all(value, kOption)) return false;
    if (is_rest_of_argument) return true;
    const bool is_source = kind_ == TextKind::kSource;
    if (link == Link::kNextString) return name.starts_with('-') || !is_all(value, kVariable);
    // Most likely a piece of text, for a tokenizer.
    if (link == Link::kQuotes)
      return !is_source || !name.ends_with("token") || value.size() >= kShortestToken;
    if (is_expression(value) || is_in_code()) return false;
    if (link == Link::kColon) {
      const bool is_header =
          contains(name, "-") || name.ends_with("uthorization") || name.ends_with("Cookie");
      return is_header || !is_all(value, kWord);
    }
    return link == Link::kEquals || !is_source || value.size() >= kShortestToken;
  }

  std::string_view text_;
  TextKind kind_;
  Quoting quoting_;
};

}  // namespace

std::vector<Find> find_named_secrets(std::string_view text, TextKind kind) {
  std::vector<Find> found;
  if (text.find_first_of("=: \t\0"sv) == std::string_view::npos) return found;
  static const RE2 kName(
      R"(([\w.-]*(?i:token|secret|pass|pwd|key|auth|credential|cookie|sig)[\w.-]*))", RE2::Latin1);
  Search search(text, kind);
  re2::StringPiece rest(text.data(), text.size());
  for (re2::StringPiece name; RE2::FindAndConsume(&rest, kName, &name);) {
    const Find value = search.value_of({name.data(), name.size()});
    if (value.text.empty()) continue;
    found.push_back(value);
    rest.remove_prefix(static_cast<size_t>(value.text.data() - rest.data()) + value.text.size());
  }
  return found;
}

}  // namespace sprof::recording
