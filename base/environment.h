#pragma once

#include <cstdlib>
#include <string_view>

namespace sprof {

// An empty variable counts as one that is not set.
[[nodiscard]] inline std::string_view environment_variable(const char* name,
                                                           std::string_view otherwise = "") {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : otherwise;
}

}  // namespace sprof
