#pragma once

#include <optional>
#include <string>

namespace sprof::cli {

// Takes over the terminal, and gives it back however the program ends, short of SIGKILL.
class Screen {
 public:
  // Throws Error if there is no terminal.
  Screen();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  ~Screen();

  [[nodiscard]] static size_t height();
  // Lines beyond the height are left out.
  static void draw(std::string_view text);

  // A key, or nothing after the time-out or a change of size. A closed terminal reads as 'q'.
  [[nodiscard]] static std::optional<char> read_key(int timeout_ms);
};

}  // namespace sprof::cli
