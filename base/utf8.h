#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace sprof {

// The bytes of one code point. It allocates nothing, so the agent can use it.
class Utf8Character {
 public:
  explicit constexpr Utf8Character(uint32_t point) {
    const uint32_t more = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    bytes_[size_++] = static_cast<char>((more != 0 ? 0xff80U >> more : 0) | point >> 6 * more);
    for (uint32_t rest = more; rest-- != 0;)
      bytes_[size_++] = static_cast<char>(0x80 | (point >> 6 * rest & 0x3f));
  }

  [[nodiscard]] constexpr std::string_view bytes() const { return {bytes_.data(), size_}; }

 private:
  std::array<char, 4> bytes_{};
  size_t size_ = 0;
};

}  // namespace sprof
