#include "sampler/cpython/inspect/line_table.h"

#include <algorithm>

namespace sprof::python {
namespace {

constexpr uint32_t kLargest = ~0U;

// A Python module's first instruction claims line zero.
uint32_t real_line(int64_t line) {
  return static_cast<uint32_t>(std::clamp<int64_t>(line, 1, kLargest));
}

int64_t signed_varint(std::string_view bytes) {
  uint64_t value = 0;
  for (size_t i = 0; i < std::min<size_t>(bytes.size(), 6); ++i) {
    value |= static_cast<uint64_t>(bytes[i] & 63) << (6 * i);
    if ((bytes[i] & 64) == 0) break;
  }
  return (value & 1) != 0 ? -static_cast<int64_t>(value >> 1) : static_cast<int64_t>(value >> 1);
}

bool begins_entry(char byte) { return (byte & 0x80) != 0; }

}  // namespace

LineTable::LineTable(uint32_t minor, std::string_view table, int32_t first_line, bool is_cut)
    : first_line_(real_line(first_line)) {
  if (minor <= 9) {
    read_steps(table, first_line, is_cut);
  } else if (minor == 10) {
    read_ranges(table, first_line);
  } else {
    read_locations(table, first_line, is_cut);
  }
  runs_.shrink_to_fit();
}

uint32_t LineTable::line_at(int64_t offset) const {
  if (offset < 0 || (offset == 0 && runs_.empty())) return first_line_;
  const auto run =
      std::ranges::upper_bound(runs_, offset, {}, [](const Run& one) { return int64_t{one.end}; });
  return run != runs_.end() ? run->line : 0;
}

// Pairs of an address step and a line step. The last line has all the code that is left.
void LineTable::read_steps(std::string_view table, int64_t line, bool is_cut) {
  for (uint64_t end = 0; table.size() >= 2; table.remove_prefix(2)) {
    add(end += static_cast<uint8_t>(table[0]), line);
    line += static_cast<int8_t>(table[1]);
  }
  if (!is_cut) add(kLargest, line);
}

// Pairs of a range's length and its line step.
void LineTable::read_ranges(std::string_view table, int64_t line) {
  constexpr int8_t kNoLine = -128;
  for (uint64_t end = 0; table.size() >= 2; table.remove_prefix(2)) {
    if (static_cast<int8_t>(table[1]) != kNoLine) line += static_cast<int8_t>(table[1]);
    add(end += static_cast<uint8_t>(table[0]), line);
  }
}

// Entries of variable length, of which only the first byte has its top bit set.
void LineTable::read_locations(std::string_view table, int64_t line, bool is_cut) {
  // The last entry may have lost part of its step.
  for (bool dropping = is_cut; dropping && !table.empty(); table.remove_suffix(1)) {
    dropping = !begins_entry(table.back());
  }
  for (uint64_t end = 0; !table.empty(); table.remove_prefix(1)) {
    if (!begins_entry(table[0])) continue;
    const auto first = static_cast<uint8_t>(table[0]);
    const int kind = (first >> 3) & 15;
    if (kind >= 10 && kind <= 12) line += kind - 10;
    if (kind == 13 || kind == 14) line += signed_varint(table.substr(1));
    add(end += 2UL * ((first & 7) + 1), line);
  }
}

void LineTable::add(uint64_t end, int64_t line) {
  const Run run{static_cast<uint32_t>(std::min<uint64_t>(end, kLargest)), real_line(line)};
  if (runs_.size() == kMaxRuns || run.end == (runs_.empty() ? 0 : runs_.back().end)) return;
  if (!runs_.empty() && runs_.back().line == run.line) {
    runs_.back() = run;
  } else {
    runs_.push_back(run);
  }
}

}  // namespace sprof::python
