#include "base/safe_text.h"

#include <utf8proc.h>

#include <cstdint>

namespace sprof::report {
namespace {

constexpr std::string_view kReplacement = "\xef\xbf\xbd";
constexpr std::string_view kEllipsis = "...";

struct Character {
  int32_t point;  // Negative for a byte that is not UTF-8.
  size_t size = 1;
  size_t width = 1;
};

Character decode(std::string_view text) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(text.data());
  // A large call tree has hundreds of millions of these.
  if (bytes[0] < 0x80) return {bytes[0]};
  int32_t point = 0;
  const auto size = utf8proc_iterate(bytes, std::ssize(text), &point);
  if (size < 0) return {-1};
  return {point, static_cast<size_t>(size), static_cast<size_t>(utf8proc_charwidth(point))};
}

bool is_control(int32_t point) {
  const bool reorders_or_breaks =
      (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
  return point < 0x20 || (point >= 0x7f && point < 0xa0) || reorders_or_breaks;
}

// The bytes of the longest start of `text` that fits.
size_t fitting_size(std::string_view text, size_t width) {
  size_t size = 0;
  while (size < text.size()) {
    const Character character = decode(text.substr(size));
    if (character.width > width) break;
    width -= character.width;
    size += character.size;
  }
  return size;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string safe;
  safe.reserve(text.size());
  while (!text.empty()) {
    const Character character = decode(text);
    if (character.point < 0) {
      safe += kReplacement;
    } else {
      safe += is_control(character.point) ? " " : text.substr(0, character.size);
    }
    text.remove_prefix(character.size);
  }
  return safe;
}

size_t display_width(std::string_view text) {
  size_t width = 0;
  while (!text.empty()) {
    const Character character = decode(text);
    width += character.width;
    text.remove_prefix(character.size);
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
