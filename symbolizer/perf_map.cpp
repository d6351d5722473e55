#include "symbolizer/perf_map.h"

#include "base/files.h"
#include "base/text.h"

namespace sprof::symbolizer {

void PerfMap::refresh() {
  const UniqueFd file = open_regular_file(path_);
  if (!file) return;
  std::string block(64 * kKiB, '\0');
  for (;;) {
    const size_t size =
        read_at(file.get(), offset_.value, std::as_writable_bytes(std::span(block)));
    std::string_view lines(block.data(), size);
    lines = lines.substr(0, lines.rfind('\n') + 1);  // The last line may be half written.
    if (lines.empty()) return;
    offset_ = offset_ + lines.size();
    while (!lines.empty()) add_line(take_until(lines, '\n'));
  }
}

void PerfMap::add_line(std::string_view line) {
  const RuntimeAddress start(leading_number(take_word(line), 16));
  const uint64_t size = leading_number(take_word(line), 16);
  names_.add({start, size, std::string(trim(line))});
}

}  // namespace sprof::symbolizer
