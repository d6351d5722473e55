#pragma once

#include <string>

namespace sprof::sampler {

// Which permission we lack to read or stop the process, and how to get it.
[[nodiscard]] std::string explain_refusal(int pid);

// Throws Error unless `pid` is a living process whose memory we may read.
void require_access(int pid);

}  // namespace sprof::sampler
