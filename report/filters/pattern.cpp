#include "report/filters/pattern.h"

#include <re2/re2.h>

#include "base/error.h"
#include "base/text.h"

namespace sprof::report {
namespace {

// RE2 has no meaning for the ++ of libstdc++ or operator++, and there is no doubt what is meant.
std::string with_literal_pluses(std::string text) {
  RE2::GlobalReplace(&text, R"(((?:^|[^\\])[[:alpha:]])\+\+)", R"(\1\\+\\+)");
  return text;
}

std::string explain_refusal(const RE2& expression) {
  const std::string& part = expression.error_arg();
  const RE2::ErrorCode code = expression.error_code();
  if ((code == RE2::ErrorBadPerlOp || code == RE2::ErrorBadNamedCapture) &&
      RE2::PartialMatch(expression.pattern(), R"(\(\?<?[=!])")) {
    return "has a look-around, which sprof's patterns lack. Match the text itself, and leave "
           "frames out with --ignore or --hide: --focus 'aten::' --ignore 'aten::mm'.";
  }
  if ((code == RE2::ErrorBadEscape && RE2::PartialMatch(part, R"(^\\[1-9gk])")) ||
      (code == RE2::ErrorBadPerlOp && contains(expression.pattern(), "(?P="))) {
    return "has a back-reference, which sprof's patterns lack. Write each case out, with | "
           "between.";
  }
  if (code == RE2::ErrorRepeatSize || code == RE2::ErrorPatternTooLarge) {
    return "is too large, or has a bad count. Keep counts in {} within 1,000 in all, or use + or "
           "*.";
  }
  return fmt::format(
      "is not a regular expression ({}). Put a backslash before ( [ + or * to mean the character "
      "itself, and write .* for any text.",
      expression.error());
}

}  // namespace

Pattern::Pattern(const std::string& text, std::string_view flag) {
  RE2::Options options(RE2::Quiet);
  options.set_never_capture(true);
  expression_ = std::make_shared<RE2>(text, options);
  if (expression_->error_code() == RE2::ErrorBadUTF8) {
    options.set_encoding(RE2::Options::EncodingLatin1);
    expression_ = std::make_shared<RE2>(text, options);
  }
  if (expression_->error_code() == RE2::ErrorRepeatOp) {
    expression_ = std::make_shared<RE2>(with_literal_pluses(text), options);
  }
  if (!expression_->ok()) throw Error("{}: '{}' {}", flag, text, explain_refusal(*expression_));
}

bool Pattern::is_found_in(const std::string& text) const {
  return RE2::PartialMatch(text, *expression_);
}

}  // namespace sprof::report
