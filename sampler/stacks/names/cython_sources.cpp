#include "sampler/stacks/names/cython_sources.h"

#include <algorithm>

#include "base/text.h"

namespace sprof::python {
namespace {

constexpr std::string_view kNameLetters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";

std::string_view last_name_in(std::string_view text) {
  text = trim(text);
  return text.substr(text.find_last_not_of(kNameLetters) + 1);
}

// The class or function that a line defines, or nothing.
std::string_view defined_by(std::string_view line) {
  constexpr std::string_view kOpenings[] = {"def ", "async def ", "cdef ", "cpdef ", "class "};
  constexpr std::string_view kBeforeTuple[] = {"cdef", "cpdef", "inline", "public", "api"};
  if (!starts_with_any(line, kOpenings)) return {};
  line = line.substr(0, line.find_first_of("=#"));
  if (line.starts_with("class ") || contains(line, " class ")) {
    return last_name_in(line.substr(0, line.find_first_of("(:[")));
  }
  for (size_t at = 0; (at = line.find('(', at)) != std::string_view::npos; ++at) {
    const std::string_view name = last_name_in(line.substr(0, at));
    if (std::ranges::count(kBeforeTuple, name) == 0) return name;
  }
  return {};
}

// Cython names a property's functions after the descriptor's methods.
std::string_view accessor_of(std::string_view decorator) {
  if (decorator == "@property") return ".__get__";
  if (decorator.ends_with(".setter")) return ".__set__";
  return decorator.ends_with(".deleter") ? ".__del__" : "";
}

// Follows a line's triple quotes. `open` is the kind that is open, if any.
void follow_long_strings(std::string_view line, std::string_view& open) {
  for (;;) {
    const size_t at =
        open.empty() ? std::min(line.find(R"(""")"), line.find("'''")) : line.find(open);
    if (at == std::string_view::npos) return;
    open = open.empty() ? line.substr(at, 3) : std::string_view();
    line.remove_prefix(at + 3);
  }
}

}  // namespace

bool is_cython_source(std::string_view path) {
  return path.ends_with(".pyx") || path.ends_with(".pxi") || path.ends_with(".pxd") ||
         path.ends_with(".py");
}

// Such a comment begins `/* "package/module.pyx":12`.
GeneratedLines::GeneratedLines(std::string_view c_text) {
  constexpr std::string_view kOpening = "/* \"";
  for (uint32_t c_line = 1; !c_text.empty(); ++c_line) {
    std::string_view line = trim(take_until(c_text, '\n'));
    if (!line.starts_with(kOpening)) continue;
    line.remove_prefix(kOpening.size());
    const std::string_view file = take_until(line, '"');
    if (!line.starts_with(':')) continue;
    auto known = std::ranges::find(files_, file);
    if (known == files_.end()) known = files_.emplace(known, file);
    marks_.push_back({c_line, static_cast<uint32_t>(known - files_.begin()),
                      static_cast<uint32_t>(leading_number(line.substr(1)))});
  }
}

std::optional<symbolizer::SourceLine> GeneratedLines::origin_of(uint32_t c_line) const {
  const auto after = std::ranges::upper_bound(marks_, c_line, {}, &Mark::c_line);
  if (after == marks_.begin() || !is_cython_source(files_[after[-1].file])) return std::nullopt;
  return symbolizer::SourceLine{files_[after[-1].file], after[-1].line};
}

std::map<std::string, uint32_t> find_cython_definitions(std::string_view text) {
  std::map<std::string, uint32_t> definitions;
  std::vector<std::pair<size_t, std::string>> scopes;  // Each one's indentation and dotted name.
  std::string_view open_string;
  std::string_view decorator;
  for (uint32_t number = 1; !text.empty(); ++number) {
    const std::string_view whole = take_until(text, '\n');
    const std::string_view line = trim(whole);
    if (open_string.empty() && (line.empty() || line.starts_with('#'))) continue;
    const bool is_code = open_string.empty();
    follow_long_strings(line, open_string);
    if (!is_code || line.starts_with(')')) continue;
    const size_t indentation = whole.find_first_not_of(" \t");
    while (!scopes.empty() && scopes.back().first >= indentation) scopes.pop_back();
    if (const std::string_view name = defined_by(line); !name.empty()) {
      std::string dotted = scopes.empty() ? "" : scopes.back().second + ".";
      dotted.append(name).append(accessor_of(decorator));
      definitions.try_emplace(dotted, number);
      scopes.emplace_back(indentation, std::move(dotted));
    }
    decorator = line.starts_with('@') ? line : std::string_view();
  }
  return definitions;
}

}  // namespace sprof::python
