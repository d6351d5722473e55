#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>

namespace sprof {

// A failure that is shown to the user. The message names the cause and, if there is one, a remedy.
class Error : public std::runtime_error {
 public:
  template <typename... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

[[nodiscard]] inline std::string errno_text(int error) {
  return std::generic_category().message(error);
}

}  // namespace sprof
