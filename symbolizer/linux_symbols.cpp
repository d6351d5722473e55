#include "symbolizer/linux_symbols.h"

#include <algorithm>
#include <fstream>

#include "base/files.h"
#include "base/text.h"

namespace sprof::symbolizer {
namespace {

constexpr const char* kPath = "/proc/kallsyms";

}  // namespace

bool LinuxSymbols::readable() {
  // Older versions begin with per-CPU offsets, of which the first few are truly zero.
  const std::string start = read_file(kPath, 2 * kKiB).value_or("");
  for (std::string_view lines = start; !lines.empty();) {
    if (leading_number(take_until(lines, '\n'), 16) != 0) return true;
  }
  return false;
}

LinuxSymbols::LinuxSymbols() {
  if (!readable()) return;
  std::ifstream file(kPath);
  for (std::string line; std::getline(file, line);) {
    std::string_view rest = line;
    const RuntimeAddress start(leading_number(take_word(rest), 16));
    const std::string_view type = take_word(rest);
    const std::string_view name = take_until(rest, '\t');
    const bool is_code = type == "t" || type == "T" || type == "w" || type == "W";
    if (!start || !is_code || name.starts_with("__pfx_")) continue;
    entries_.push_back(
        {start, static_cast<uint32_t>(names_.size()), static_cast<uint32_t>(name.size())});
    names_ += name;
  }
  std::ranges::stable_sort(entries_, {}, &Entry::start);
}

std::string_view LinuxSymbols::name_of(RuntimeAddress address) const {
  const auto after = std::ranges::upper_bound(entries_, address, {}, &Entry::start);
  if (after == entries_.begin() || address - (after - 1)->start > kMiB) return {};
  return std::string_view(names_).substr((after - 1)->name_offset, (after - 1)->name_size);
}

}  // namespace sprof::symbolizer
