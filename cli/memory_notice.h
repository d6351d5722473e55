#pragma once

#include <string>
#include <vector>

namespace sprof::cli {

// Lines on how the job ran out of memory, if it did. Only the recording's last part is read.
[[nodiscard]] std::vector<std::string> summarize_running_out(const std::string& path);

}  // namespace sprof::cli
