#pragma once

#include <cstdint>
#include <string>

namespace sprof::report {

struct Finding {
  std::string id;
  uint64_t ns = 0;  // The wall time at stake.
  std::string evidence;
  std::string advice;
  std::string focus;  // A regular expression for frames of the stacks concerned; may be empty.

  // The user's line; empty if there is none.
  std::string where{};
  std::string brief_where{};
  std::string source{};
};

}  // namespace sprof::report
