#pragma once

#include <ostream>

#include "report/output/json_text.h"
#include "report/output/text.h"

namespace sprof::report {

// What was recorded, and how well.
struct RecordingInfo {
  recording::Summary summary;
  uint64_t cpu_samples = 0;
  uint64_t system_cpu_ns = 0;
  uint64_t unsampled_cpu_ns = 0;
  uint64_t runnable_ns = 0;
  uint64_t blocked_ns = 0;
  uint64_t unread_blocked_ns = 0;
  uint64_t events = 0;
  std::vector<std::string> python_versions;
};

// Throws Error if the file cannot be opened.
[[nodiscard]] RecordingInfo read_info(const recording::Input& input);

void write_info_text(std::ostream& out, const RecordingInfo& info, const TextStyle& style);
[[nodiscard]] Json info_fields(const RecordingInfo& info);

}  // namespace sprof::report
