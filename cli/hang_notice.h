// What `record` says of a hang, however long the run has been.
#pragma once

#include <atomic>
#include <string>
#include <vector>

namespace sprof::cli {

// See sampler::ExplainStall.
[[nodiscard]] std::vector<std::string> explain_stall(const std::string& path,
                                                     const std::atomic<bool>& is_cancelled);

// The lines about a hang with which a complete recording's summary would begin.
[[nodiscard]] std::vector<std::string> summarize_hang(const std::string& path);

}  // namespace sprof::cli
