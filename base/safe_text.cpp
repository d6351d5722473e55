#include "base/safe_text.h"

#include <algorithm>
#include <clocale>
#include <cstdint>
#include <cwchar>

namespace sprof::report {
namespace {

constexpr std::string_view kReplacement = "\xef\xbf\xbd";
constexpr std::string_view kEllipsis = "...";

struct Character {
  uint32_t point;
  size_t size;  // Zero if the bytes are not UTF-8.
};

Character decode(std::string_view text) {
  const auto first = static_cast<uint8_t>(text[0]);
  if (first < 0x80) return {first, 1};
  const size_t size = first >= 0xf0 ? 4 : (first >= 0xe0 ? 3 : 2);
  if (first < 0xc2 || first > 0xf4 || text.size() < size) return {};
  uint32_t point = first & (0x7fU >> size);
  for (const char next : text.substr(1, size - 1)) {
    if ((next & 0xc0) != 0x80) return {};
    point = point << 6 | (next & 0x3f);
  }
  constexpr uint32_t kLeast[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool valid = point >= kLeast[size] && point <= 0x10ffff && (point >> 11) != (0xd800 >> 11);
  return {point, valid ? size : 0};
}

bool is_control(uint32_t point) {
  const bool reorders_or_breaks =
      (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
  return point < 0x20 || (point >= 0x7f && point < 0xa0) || reorders_or_breaks;
}

size_t width_of(uint32_t point) {
  if (point < 0x300) return 1;
  static const locale_t kUtf8 = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t before = ::uselocale(kUtf8);
  const int width = ::wcwidth(static_cast<wchar_t>(point));
  ::uselocale(before);
  return width < 0 ? 2 : static_cast<size_t>(width);
}

// The bytes of the longest start of `text` that fits.
size_t fitting_size(std::string_view text, size_t width) {
  size_t size = 0;
  while (size < text.size()) {
    const Character character = decode(text.substr(size));
    if (width_of(character.point) > width) break;
    width -= width_of(character.point);
    size += std::max<size_t>(character.size, 1);
  }
  return size;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string safe;
  safe.reserve(text.size());
  while (!text.empty()) {
    const Character character = decode(text);
    if (character.size == 0) {
      safe += kReplacement;
    } else {
      safe += is_control(character.point) ? " " : text.substr(0, character.size);
    }
    text.remove_prefix(std::max<size_t>(character.size, 1));
  }
  return safe;
}

size_t display_width(std::string_view text) {
  size_t width = 0;
  while (!text.empty()) {
    const Character character = decode(text);
    width += width_of(character.point);
    text.remove_prefix(std::max<size_t>(character.size, 1));
  }
  return width;
}

std::string shorten_end(std::string_view text, size_t width) {
  if (display_width(text) <= width) return std::string(text);
  if (width < kEllipsis.size()) return {};
  return std::string(text.substr(0, fitting_size(text, width - kEllipsis.size())))
      .append(kEllipsis);
}

std::string shorten_middle(std::string_view text, size_t width) {
  const size_t full_width = display_width(text);
  if (full_width <= width || width < 2 * kEllipsis.size()) return shorten_end(text, width);
  const std::string head = shorten_end(text, width / 2);
  const size_t tail_width = width - display_width(head);
  std::string_view tail = text.substr(fitting_size(text, full_width - tail_width));
  if (display_width(tail) > tail_width) tail.remove_prefix(decode(tail).size);
  return head + std::string(tail);
}

}  // namespace sprof::report
