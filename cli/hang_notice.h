#pragma once

#include <atomic>
#include <string>
#include <vector>

namespace sprof::cli {

// See sampler::ExplainStall.
[[nodiscard]] std::vector<std::string> explain_stall(const std::string& path,
                                                     const std::atomic<bool>& is_cancelled);

}  // namespace sprof::cli
