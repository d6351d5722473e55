#include "sampler/stacks/names/source_scopes.h"

#include <utility>

#include "base/text.h"

namespace sprof::python {
namespace {

size_t string_literal_length(std::string_view text) {
  const bool triple = text.size() >= 3 && text[1] == text[0] && text[2] == text[0];
  const std::string_view quote = text.substr(0, triple ? 3 : 1);
  for (size_t at = quote.size(); at < text.size(); ++at) {
    if (text[at] == '\\') {
      at += text.substr(at + 1).starts_with("\r\n") ? 2 : 1;
    } else if (text.substr(at).starts_with(quote)) {
      return at + quote.size();
    } else if (text[at] == '\n' && !triple) {
      return at;
    }
  }
  return text.size();
}

// Up to the line break that ends a statement, passing over those in brackets and strings.
size_t statement_length(std::string_view text) {
  int depth = 0;
  size_t at = 0;
  while (at < text.size() && (text[at] != '\n' || depth > 0)) {
    const char letter = text[at];
    if (letter == '"' || letter == '\'') {
      at += string_literal_length(text.substr(at));
    } else if (letter == '#') {
      at = text.find('\n', at);
    } else if (letter == '\\') {
      at += text.substr(at + 1).starts_with("\r\n") ? 3 : 2;
    } else {
      if (letter == '(' || letter == '[' || letter == '{') ++depth;
      if (letter == ')' || letter == ']' || letter == '}') --depth;
      ++at;
    }
  }
  return std::min(at, text.size());
}

bool take_keyword(std::string_view& text, std::string_view keyword) {
  if (!text.starts_with(keyword) || text.find_first_of(" \t") != keyword.size()) return false;
  text = trim(text.substr(keyword.size()));
  return true;
}

}  // namespace

SourceScopes::SourceScopes(std::string_view source) {
  if (source.starts_with("\xef\xbb\xbf")) source.remove_prefix(3);
  for (uint32_t line = 1; !source.empty(); ++line) {
    const std::string_view statement = source.substr(0, statement_length(source));
    source.remove_prefix(std::min(source.size(), statement.size() + 1));
    const uint32_t first_line = line;
    line += static_cast<uint32_t>(std::ranges::count(statement, '\n'));
    const std::string_view text = trim(statement);
    if (text.empty() || text.front() == '#') continue;
    add_statement(text, static_cast<size_t>(text.data() - statement.data()), first_line, line);
  }
}

void SourceScopes::add_statement(std::string_view text, size_t indent, uint32_t first_line,
                                 uint32_t last_line) {
  while (!open_.empty() && scopes_[open_.back()].indent >= indent) open_.pop_back();
  for (const size_t index : open_) scopes_[index].last_line = last_line;
  if (decorator_line_ == 0) decorator_line_ = first_line;
  if (text.front() == '@') return;
  const uint32_t start = std::exchange(decorator_line_, 0);

  take_keyword(text, "async");
  const bool is_function = take_keyword(text, "def");
  if (!is_function && !take_keyword(text, "class")) return;
  const std::string name(text.substr(0, text.find_first_of(" \t(:")));
  const std::string prefix = open_.empty() ? "" : prefix_inside(scopes_[open_.back()]);
  open_.push_back(scopes_.size());
  scopes_.push_back(
      {name, prefix + name, is_function, indent, start, first_line, last_line, last_line});
}

std::string SourceScopes::prefix_inside(const Scope& scope) {
  return scope.qualified_name + (scope.is_function ? ".<locals>." : ".");
}

std::string SourceScopes::qualify(const std::string& name, uint32_t first_line) const {
  if (name == "<module>") return name;
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    // Lambdas and comprehensions belong to the innermost body that holds their line.
    if (name.starts_with('<') && scope->body_line < first_line && first_line <= scope->last_line) {
      return prefix_inside(*scope) + name;
    }
    if (scope->name == name && scope->first_line <= first_line &&
        first_line <= scope->header_line) {
      return scope->qualified_name;
    }
  }
  return name;
}

}  // namespace sprof::python
