#include "report/views/excerpt.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/text.h"

namespace sprof::report {
namespace {

constexpr uint32_t kContextLines = 2;
constexpr uint32_t kLargestClosedGap = 4;
constexpr uint32_t kLongestFunction = 500;

// The recording has no first line for it, so the text is asked. Zero if it is not found.
uint32_t find_heading(const SourceFile& file, const Function& function, uint32_t line) {
  const std::string name = function.name.substr(function.name.find_last_of(".:") + 1);
  const std::string heading = (function.kind == FunctionKind::kPython ? "def " : " ") + name + "(";
  for (uint32_t number = line; number != 0 && line - number < kLongestFunction; --number) {
    const std::string& text = file.lines[number - 1];
    if (contains(text, heading) || contains(text, "::" + name + "(")) return number;
  }
  return 0;
}

bool is_newer_than_its_library(const SourceFile& file, const Function& function) {
  struct stat library {};
  return !function.has_own_source() && ::stat(function.file.c_str(), &library) == 0 &&
         file.written_unix_ns > to_ns(library.st_mtim);
}

}  // namespace

void add_context(std::set<uint32_t>& shown, const SourceFile& file, const Function& function,
                 uint32_t line) {
  shown.insert(line);
  if (line == 0 || line > file.lines.size()) return;
  const uint32_t heading = find_heading(file, function, line);
  if (heading != 0) shown.insert(heading);
  const uint32_t first = std::max({heading, line - std::min(line, kContextLines), 1U});
  const size_t last = std::min<size_t>(line + kContextLines, file.lines.size());
  for (uint32_t number = first; number <= last; ++number) shown.insert(number);
}

void close_small_gaps(std::set<uint32_t>& shown) {
  uint32_t previous = 0;
  for (const uint32_t number : shown) {
    if (previous != 0 && number - previous - 1 <= kLargestClosedGap) {
      while (++previous < number) shown.insert(previous);
    }
    previous = number;
  }
}

std::string doubt_about(const SourceFile& file, const Function& function, uint32_t last_line) {
  if (file.age == SourceFile::Age::kMissing) {
    return "cannot be read here, so its lines have no text";
  }
  if (file.age == SourceFile::Age::kOtherText) {
    return "has changed since the recording, so its lines have no text";
  }
  if (file.age == SourceFile::Age::kUnconfirmed) {
    return "may not be the one that the job loaded, so its lines have no text";
  }
  if (file.age == SourceFile::Age::kAfter || last_line > file.lines.size()) {
    return "has changed since the recording, so its lines may have moved";
  }
  if (file.age == SourceFile::Age::kDuring) {
    return "was written during the recording; if that was an edit, its lines may have moved";
  }
  if (is_newer_than_its_library(file, function)) {
    return "has changed since " + function.library + " was built, so its lines may have moved";
  }
  return {};
}

}  // namespace sprof::report
