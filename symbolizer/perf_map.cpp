#include "symbolizer/perf_map.h"

#include "base/files.h"
#include "base/text.h"

namespace sprof::symbolizer {
namespace {

constexpr size_t kMaxNameBytes = 8 * kMiB;
constexpr size_t kMaxEntries = 100'000;

}  // namespace

void PerfMap::refresh() {
  const UniqueFd file = open_regular_file(path_);
  if (!file) return;
  std::string block(64 * kKiB, '\0');
  for (;;) {
    const size_t size = read_at(file.get(), offset_, std::as_writable_bytes(std::span(block)));
    std::string_view lines(block.data(), size);
    lines = lines.substr(0, lines.rfind('\n') + 1);  // The last line may be half written.
    if (lines.empty()) return;
    offset_ += lines.size();
    while (!lines.empty()) add_line(take_until(lines, '\n'));
  }
}

void PerfMap::add_line(std::string_view line) {
  const uint64_t start = leading_number(take_word(line), 16);
  const uint64_t size = leading_number(take_word(line), 16);
  if (size == 0 || start + size < start || trim(line).empty()) return;
  if (name_bytes_ > kMaxNameBytes || entries_.size() > kMaxEntries) {
    entries_.clear();
    name_bytes_ = 0;
  }
  // Newer code replaces what was at its addresses.
  if (const Entry* before = find(start)) entries_.erase(uint64_t{before->start});
  entries_.erase(entries_.lower_bound(start), entries_.lower_bound(start + size));
  entries_[start] = {start, size, std::string(trim(line))};
  name_bytes_ += line.size();
}

const PerfMap::Entry* PerfMap::find(uint64_t address) const {
  auto entry = entries_.upper_bound(address);
  if (entry == entries_.begin()) return nullptr;
  --entry;
  return address - entry->first < entry->second.size ? &entry->second : nullptr;
}

}  // namespace sprof::symbolizer
