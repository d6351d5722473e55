#pragma once

#include "report/analysis/evidence.h"
#include "report/views/table.h"

namespace sprof::report {

// What the overview says of the GPUs in the steady state. All is empty if none ran anything.
struct GpuSummary {
  std::string text;  // Busy, idle and why, communication, and what was not seen.
  Table idle;
  // If one kernel dominates: a sentence, and the commands that look inside it.
  std::string hot_kernel;
  std::vector<std::string> commands;
};

[[nodiscard]] GpuSummary summarize_gpus(const Evidence& evidence);

}  // namespace sprof::report
