#include "report/naming/source_text.h"

#include <fmt/core.h>
#include <iconv.h>
#include <re2/re2.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "recording/masker.h"
#include "recording/source_hash.h"

namespace sprof::report {
namespace {

using recording::kMaxSourceSize;

constexpr size_t kTabWidth = 8;

// PEP 263: a comment on one of the first two lines may name the encoding.
std::string declared_encoding(const std::string& bytes) {
  static const RE2 kDeclaration(
      R"(^(?:[ \t\f]*(?:#[^\r\n]*)?(?:\r\n?|\n))??[ \t\f]*#[^\r\n]*?coding[:=][ \t]*([-\w.]+))",
      RE2::Latin1);
  std::string name;
  if (!RE2::PartialMatch(bytes.substr(0, 512), kDeclaration, &name)) return {};
  // Python's spellings that iconv lacks.
  RE2::Replace(&name, R"((?i)(?:iso[-_])?latin[-_]?(\d+).*)", R"(latin\1)");
  std::ranges::replace(name, '_', '-');
  return name;
}

// Bytes that cannot be converted are left for printable() to replace.
std::string to_utf8(std::string bytes, const std::string& encoding) {
  iconv_t converter = ::iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<intptr_t>(converter) == -1) return bytes;
  std::string text(4 * bytes.size(), '\0');
  char* in = bytes.data();
  char* out = text.data();
  size_t in_left = bytes.size();
  size_t out_left = text.size();
  ::iconv(converter, &in, &in_left, &out, &out_left);
  ::iconv_close(converter);
  text.resize(text.size() - out_left);
  return text.append(in, in_left);
}

// Together, as a name and its value may be on different lines.
std::vector<std::string> masked_lines(std::vector<std::string> lines) {
  std::string text;
  for (const std::string& line : lines) text.append(line).push_back('\n');
  text = recording::Masker().masked(std::move(text), recording::TextKind::kSource);
  std::string_view rest = text;
  for (std::string& line : lines) line = take_until(rest, '\n');
  return lines;
}

// `hash` is zero if the recording has none.
SourceFile read_source(const std::string& path, uint64_t hash, const recording::Summary& summary) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0 || static_cast<size_t>(status.st_size) > kMaxSourceSize) {
    return {};
  }
  std::optional<std::string> bytes = read_file(path, kMaxSourceSize);
  if (!bytes) return {};
  if (hash == recording::kUnknownSource) return {SourceFile::Age::kUnconfirmed, 0, {}};
  if (hash != 0 && hash != recording::source_hash(*bytes)) {
    return {SourceFile::Age::kOtherText, 0, {}};
  }
  SourceFile file{SourceFile::Age::kBefore, to_ns(status.st_mtim),
                  masked_lines(decode_source(std::move(*bytes)))};
  const uint64_t start_ns = summary.session.start_unix_ns;
  // An edit may have come between the job's loading the file and the recorder's hashing it.
  if (file.written_unix_ns > start_ns) file.age = SourceFile::Age::kDuring;
  if (file.written_unix_ns > start_ns + summary.statistics.duration_ns) {
    file.age = hash != 0 ? SourceFile::Age::kBefore : SourceFile::Age::kAfter;
  }
  return file;
}

}  // namespace

std::vector<std::string> decode_source(std::string bytes) {
  if (bytes.starts_with("\xef\xbb\xbf")) {
    bytes.erase(0, 3);
  } else if (const std::string encoding = declared_encoding(bytes); !encoding.empty()) {
    bytes = to_utf8(std::move(bytes), encoding);
  }
  std::vector<std::string> lines(1);
  char previous = '\0';
  for (const char letter : bytes) {
    if (std::exchange(previous, letter) == '\r' && letter == '\n') continue;
    if (letter == '\r' || letter == '\n') {
      lines.emplace_back();
    } else if (letter == '\t') {
      lines.back().append(kTabWidth - lines.back().size() % kTabWidth, ' ');
    } else {
      lines.back() += letter;
    }
  }
  if (lines.back().empty()) lines.pop_back();
  return lines;
}

const SourceFile& SourceText::file(const std::string& name) {
  const auto [entry, added] = files_.try_emplace(name);
  SourceFile& found = entry->second;
  if (!added || name.empty()) return found;
  const auto recorded = profile_.source_hashes.find(name);
  const uint64_t hash = recorded != profile_.source_hashes.end() ? recorded->second : 0;
  if (name.starts_with('/')) return found = read_source(name, hash, profile_.recordings.front());
  for (size_t i = 0; i < profile_.processes.size() && found.age == SourceFile::Age::kMissing; ++i) {
    const std::string& directory = profile_.processes[i].directory;
    if (i != 0 && directory == profile_.processes[i - 1].directory) continue;
    found = read_source(fmt::format("{}/{}", directory, name), hash,
                        profile_.recordings[profile_.recording_of[i]]);
  }
  return found;
}

std::string SourceText::line(const std::string& name, uint32_t number) {
  const SourceFile& source = file(name);
  // A file that was edited since would show the wrong line with full confidence.
  if (source.age != SourceFile::Age::kBefore || number - 1 >= source.lines.size()) return {};
  return std::string(trim(source.lines[number - 1]));
}

}  // namespace sprof::report
