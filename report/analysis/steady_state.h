#pragma once

#include "report/filters/selection.h"
#include "report/loading/loader.h"

namespace sprof::report {

// The stretch of a run that a longer run would have more of.
struct SteadyState {
  enum class Basis { kFirstStep, kRepeatedCode, kLastingCode, kWholeRun };

  uint64_t from_ns = 0;
  uint64_t to_ns = 0;
  Basis basis = Basis::kWholeRun;
  std::map<uint32_t, TimeSpan> by_recording{};  // With steps. The above is the longest of these.

  [[nodiscard]] uint64_t length_ns() const { return to_ns - from_ns; }
};

// Whether --pid and --rank let its process through.
[[nodiscard]] bool is_selected(const StepSeries& series, const Filters& filters);

// From when the slowest of the processes that have steps is warm, to the end of its last.
[[nodiscard]] std::optional<SteadyState> span_of_steps(const LoadOptions& options,
                                                       const Filters& filters);

// The span of the steps. Without any, it ends when the lead threads leave the user's code, and
// begins when they first reach a Python stack that they come back to at least twice, the last time
// after a quarter or more of the rest of the run. Imports, compiling and CUDA's initialization do
// not count.
[[nodiscard]] SteadyState find_steady_state(const std::vector<std::string>& paths,
                                            const LoadOptions& options, const Filters& filters);

}  // namespace sprof::report
