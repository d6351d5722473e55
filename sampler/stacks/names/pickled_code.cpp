#include "sampler/stacks/names/pickled_code.h"

#include <algorithm>

#include "base/files.h"
#include "base/text.h"

namespace sprof::python {
namespace {

constexpr std::string_view kNoFile = "<dynamic-code>";
constexpr size_t kMaxFiles = 256;
constexpr size_t kMaxSearches = 1024;
constexpr size_t kMaxSourceSize = 4 * kMiB;

bool is_installed(std::string_view file) {
  constexpr std::string_view kFolders[] = {"/site-packages/", "/dist-packages/", "/lib/python3",
                                           "/lib64/python3"};
  return std::ranges::any_of(kFolders, [&](std::string_view part) { return contains(file, part); });
}

// Empty if the line begins no function or class.
std::string_view name_defined_by(std::string_view line) {
  std::string_view keyword = take_word(line);
  if (keyword == "async") keyword = take_word(line);
  if (keyword != "def" && keyword != "class") return {};
  line = trim(line);
  return line.substr(0, line.find_first_of(" \t(:["));
}

}  // namespace

bool defines_at(std::string_view source, std::string_view name, uint32_t first_line) {
  const std::string_view outermost = name.substr(0, name.find('.'));
  const std::string_view own_name = name.substr(name.rfind('.') + 1);
  bool is_in_scope = outermost == name || outermost.starts_with('<');
  std::string_view line;
  for (uint32_t number = 1; number <= first_line; ++number) {
    if (source.empty()) return false;
    line = trim(take_until(source, '\n'));
    is_in_scope |= name_defined_by(line) == outermost;
  }
  if (!is_in_scope) return false;
  if (own_name == "<lambda>") return contains(line, "lambda");
  // A comprehension begins at its bracket.
  if (own_name.starts_with('<')) return line.find_first_of("([{") != std::string_view::npos;
  // A function begins at its first decorator.
  if (line.starts_with('@')) {
    while (!source.empty() && name_defined_by(line).empty()) line = trim(take_until(source, '\n'));
  }
  return !own_name.empty() && name_defined_by(line) == own_name;
}

void PickledCode::restore_file(recording::Function& function, uint32_t first_line,
                               const std::string& directory) {
  if (function.file != kNoFile) return note_file(function.file, directory);
  if (searches_.size() > kMaxSearches) searches_.clear();
  Search& search = searches_[{function.name, first_line}];
  for (; search.files_read < files_.size(); ++search.files_read) {
    const auto source = read_file(files_[search.files_read], kMaxSourceSize);
    if (source && defines_at(*source, function.name, first_line)) {
      ++search.matches;
      search.last_match = search.files_read;
    }
  }
  if (search.matches == 1) function.file = files_[search.last_match];
}

void PickledCode::note_file(const std::string& file, const std::string& directory) {
  if (file.empty() || file.starts_with('<') || is_installed(file)) return;
  std::string path = file.starts_with('/') ? file : directory + "/" + file;
  if (files_.size() < kMaxFiles && std::ranges::count(files_, path) == 0) {
    files_.push_back(std::move(path));
  }
}

PickledCode& pickled_code() {
  static PickledCode instance;
  return instance;
}

}  // namespace sprof::python
