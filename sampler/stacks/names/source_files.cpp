#include "sampler/stacks/names/source_files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <optional>

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "recording/source_hash.h"
#include "sampler/procfs/proc_files.h"

namespace sprof::python {
namespace {

constexpr size_t kMaxRecent = 8;
constexpr size_t kMaxFiles = 8192;

struct Text {
  // Tells this version of this file from any other.
  std::array<uint64_t, 4> stamp;
  uint64_t changed_unix_ns;
  std::string bytes;
  uint64_t hash;
  std::optional<SourceScopes> scopes{};
};

template <typename Item>
void push_recent(std::list<Item>& items, Item item) {
  if (items.size() == kMaxRecent) items.pop_back();
  items.push_front(std::move(item));
}

// A process in a container has files of its own.
std::string path_from_here(const std::string& path, int pid) {
  if (pid == 0) return path;
  const std::string root = sampler::proc_path(pid, "root");
  return ::access(root.c_str(), F_OK) == 0 ? root + path : path;
}

// Null if it cannot be read. It lasts until the next call. All processes share the texts.
Text* text_of(const std::string& path, int pid) {
  static std::list<Text> recent;
  const std::string here = path_from_here(path, pid);
  struct stat status {};
  if (::stat(here.c_str(), &status) != 0) return nullptr;
  const auto size = static_cast<uint64_t>(status.st_size);
  const std::array<uint64_t, 4> stamp = {status.st_dev, status.st_ino, size, to_ns(status.st_ctim)};
  if (const auto known = std::ranges::find(recent, stamp, &Text::stamp); known != recent.end()) {
    recent.splice(recent.begin(), recent, known);
    return &recent.front();
  }
  auto bytes = size <= recording::kMaxSourceSize ? read_file(here, size) : std::nullopt;
  if (!bytes) return nullptr;
  const uint64_t hash = recording::source_hash(*bytes);
  push_recent(recent, {stamp, to_ns(status.st_ctim), std::move(*bytes), hash});
  return &recent.front();
}

// Rounded up to a tick, which is less than Python takes to start. A process that is gone already is
// taken to be as old as the recorder.
uint64_t start_unix_ns(int pid) {
  std::string stat = read_file(sampler::proc_path(pid, "stat")).value_or("");
  if (stat.empty()) stat = read_file("/proc/self/stat").value_or("");
  return sampler::start_time_ns(stat, CLOCK_REALTIME);
}

bool has_heading(std::span<const std::string_view> lines, const SourceClues& clues) {
  const std::string_view name = clues.name.substr(clues.name.rfind('.') + 1);
  if ((name.ends_with('>') && name != "<lambda>") || name == "__annotate__") return true;
  if (clues.first_line - 1 >= lines.size()) return false;
  lines = lines.subspan(clues.first_line - 1);
  if (name == "<lambda>") return contains(lines[0], "lambda");
  // A definition starts at its first decorator.
  const auto heading = !lines[0].starts_with('@')
                           ? lines.begin()
                           : std::ranges::find_if(lines, [](std::string_view line) {
                               return line.starts_with("def ") || line.starts_with("async def ") ||
                                      line.starts_with("class ");
                             });
  return heading != lines.end() && contains(*heading, name);
}

// Whether the code could have been compiled from this text.
bool fits(std::string_view text, const SourceClues& clues) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  std::vector<std::string_view> lines;
  while (!text.empty()) lines.push_back(trim(take_until(text, '\n')));
  const auto has_code = [&](const LineTable::Run& run) {
    if (run.line == 1) return true;  // Where a Python module begins, whatever is there.
    const std::string_view line = run.line <= lines.size() ? lines[run.line - 1] : "";
    // What looks like a comment may be a line of an f-string.
    return !line.empty() && (!line.starts_with('#') || contains(line, "{"));
  };
  return std::ranges::all_of(clues.lines.runs(), has_code) && has_heading(lines, clues);
}

std::string join(const std::string& directory, std::string_view file) {
  while (file.starts_with("./")) file.remove_prefix(2);
  return directory + (directory.ends_with('/') ? "" : "/") + std::string(file);
}

}  // namespace

// A file that is edited later still runs as it was loaded, so its first hash stays.
SourceFiles::Source SourceFiles::identify(const SourceClues& clues, const Whereabouts& where) {
  const std::string path = clues.file.starts_with('/') ? clues.file : resolve(clues, where);
  if (path.empty()) return {{}, recording::kUnknownSource};
  if (versions_.size() == kMaxFiles) versions_.clear();
  Version& first = versions_[hash_bytes(text_bytes(path))];
  if (first.is_settled) return {path, first.hash};
  const Text* text = text_of(path, where.pid);
  if (first.hash == 0) {
    first.hash = text != nullptr ? text->hash : recording::kUnknownSource;
    first.is_settled = text == nullptr || text->changed_unix_ns < start_unix_ns(where.pid);
  }
  // A file that is younger than the process may have been replaced since it was loaded.
  if (!first.is_settled && text != nullptr && text->hash == first.hash &&
      !fits(text->bytes, clues)) {
    first = {recording::kUnknownSource, true};
  }
  return {path, first.hash};
}

// Nothing records the directory that a file was loaded from. It is one that the process has been
// in.
std::string SourceFiles::resolve(const SourceClues& clues, const Whereabouts& where) {
  for (const std::string& directory : {where.first_directory, where.current_directory}) {
    if (!directory.starts_with('/')) continue;
    directories_.remove(directory);
    push_recent(directories_, directory);
  }
  const auto last = std::ranges::find(choices_, clues.file, &Choice::file);
  std::string found;
  uint64_t found_hash = 0;
  bool is_ambiguous = false;
  for (const std::string& directory : directories_) {
    const std::string path = join(directory, clues.file);
    const Text* text = text_of(path, where.pid);
    if (text == nullptr || !fits(text->bytes, clues)) continue;
    is_ambiguous |= found_hash != 0 && text->hash != found_hash;
    found_hash = text->hash;
    if (found.empty() || (last != choices_.end() && last->path == path)) found = path;
  }
  if (found.empty() || is_ambiguous) {
    const bool has_stayed =
        last != choices_.end() && last->current_directory == where.current_directory;
    return has_stayed ? last->path : "";
  }
  if (last != choices_.end()) choices_.erase(last);
  push_recent(choices_, {clues.file, where.current_directory, found});
  return found;
}

const SourceScopes& scopes_of(const std::string& path, int pid) {
  static const SourceScopes kNone("");
  Text* text = text_of(path, pid);
  if (text == nullptr) return kNone;
  if (!text->scopes) text->scopes.emplace(text->bytes);
  return *text->scopes;
}

}  // namespace sprof::python
