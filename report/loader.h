#pragma once

#include "report/model.h"

namespace sprof::report {

struct LoadOptions {
  // Only samples in this span, counted from the start of each recording.
  uint64_t from_ns = 0;
  uint64_t to_ns = ~0ULL;
  bool full_names = false;
  // Look up source lines for native stacks that have no Python frame to stand for them.
  bool native_lines = false;
};

// Merges recordings into one profile. Throws Error if one cannot be opened.
[[nodiscard]] Profile load_profile(const std::vector<std::string>& paths,
                                   const LoadOptions& options);

}  // namespace sprof::report
