#include "sampler/python/line_table.h"

#include <algorithm>

namespace sprof::python {
namespace {

// Pairs of an address step and a line step.
int64_t line_from_steps(std::string_view table, int64_t line, int64_t offset) {
  for (int64_t address = 0; table.size() >= 2; table.remove_prefix(2)) {
    address += static_cast<uint8_t>(table[0]);
    if (address > offset) break;
    line += static_cast<int8_t>(table[1]);
  }
  return line;
}

// Pairs of a range's length and its line step.
int64_t line_from_ranges(std::string_view table, int64_t line, int64_t offset) {
  constexpr int8_t kNoLine = -128;
  for (int64_t end = 0; table.size() >= 2 && end <= offset; table.remove_prefix(2)) {
    end += static_cast<uint8_t>(table[0]);
    if (static_cast<int8_t>(table[1]) != kNoLine) line += static_cast<int8_t>(table[1]);
  }
  return line;
}

int64_t signed_varint(std::string_view bytes) {
  uint64_t value = 0;
  for (size_t i = 0; i < std::min<size_t>(bytes.size(), 6); ++i) {
    value |= static_cast<uint64_t>(bytes[i] & 63) << (6 * i);
    if ((bytes[i] & 64) == 0) break;
  }
  return (value & 1) != 0 ? -static_cast<int64_t>(value >> 1) : static_cast<int64_t>(value >> 1);
}

// Entries of variable length, of which only the first byte has its top bit set.
int64_t line_from_locations(std::string_view table, int64_t line, int64_t offset) {
  for (int64_t end = 0; !table.empty() && end <= offset; table.remove_prefix(1)) {
    const auto first = static_cast<uint8_t>(table[0]);
    if ((first & 0x80) == 0) continue;
    const int kind = (first >> 3) & 15;
    if (kind >= 10 && kind <= 12) line += kind - 10;
    if (kind == 13 || kind == 14) line += signed_varint(table.substr(1));
    end += int64_t{2} * ((first & 7) + 1);
  }
  return line;
}

}  // namespace

uint32_t line_at(uint32_t minor, std::string_view table, int32_t first_line, int64_t offset) {
  int64_t line = 0;
  if (minor <= 9) {
    line = line_from_steps(table, first_line, offset);
  } else if (minor == 10) {
    line = line_from_ranges(table, first_line, offset);
  } else {
    line = line_from_locations(table, first_line, offset);
  }
  // A module's first instruction claims line zero.
  return static_cast<uint32_t>(std::max<int64_t>(line, 1));
}

}  // namespace sprof::python
