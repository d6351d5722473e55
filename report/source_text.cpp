#include "report/source_text.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"

namespace sprof::report {

std::string SourceText::line(const std::string& file, uint32_t number) {
  const auto [entry, added] = files_.try_emplace(file);
  std::vector<std::string>& lines = entry->second;
  if (added) {
    const std::string source = read_source(file);
    std::string_view rest = source;
    if (rest.starts_with("\xef\xbb\xbf")) rest.remove_prefix(3);
    while (!rest.empty()) lines.emplace_back(trim(take_until(rest, '\n')));
  }
  return number - 1 < lines.size() ? lines[number - 1] : std::string();
}

std::string SourceText::read_source(const std::string& file) const {
  constexpr size_t kMaxSourceSize = 4 * kMiB;
  const bool relative = !file.starts_with('/') && !profile_.processes.empty();
  const std::string path = relative ? profile_.processes.front().directory + "/" + file : file;
  // A file that was edited since would show the wrong line with full confidence.
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0 ||
      to_ns(status.st_mtim) > profile_.session().start_unix_ns) {
    return {};
  }
  return read_file(path, kMaxSourceSize).value_or("");
}

}  // namespace sprof::report
