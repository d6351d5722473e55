#pragma once

#include <array>
#include <cstdarg>
#include <cstdio>
#include <string_view>

namespace sprof::gpu {

// Formatted text that needs no heap. What does not fit is cut off.
class TextBuffer {
 public:
  __attribute__((format(printf, 2, 3))) explicit TextBuffer(const char* format, ...) noexcept {
    va_list arguments;
    va_start(arguments, format);
    std::vsnprintf(text_.data(), text_.size(), format, arguments);
    va_end(arguments);
  }

  [[nodiscard]] const char* c_str() const noexcept { return text_.data(); }
  [[nodiscard]] std::string_view view() const noexcept { return text_.data(); }

 private:
  std::array<char, 2048> text_{};
};

}  // namespace sprof::gpu
