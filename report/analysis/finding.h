#pragma once

#include <cstdint>
#include <string>

#include "report/model/profile.h"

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

  // For a finding about memory, in place of `ns`: the bytes at stake, and that in a few words.
  uint64_t bytes = 0;
  std::string stake{};
  Metric metric = Metric::kMemory;
};

// Adds the user's line.
[[nodiscard]] Finding at_line(const Profile& profile, std::optional<uint32_t> frame,
                              Finding finding);

}  // namespace sprof::report
