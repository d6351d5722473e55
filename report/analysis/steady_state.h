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

  [[nodiscard]] uint64_t length_ns() const { return to_ns - from_ns; }
};

// From when the slowest of the processes that count steps finished its first, to its last.
[[nodiscard]] std::optional<SteadyState> span_of_steps(const Profile& profile,
                                                       const Filters& filters);

// It runs from the first sprof.step() to the last. Without steps it ends when the lead threads
// leave the user's code, and begins when they first reach a Python stack that they come back to at
// least twice, the last time after a quarter or more of the rest of the run. Imports, compiling and
// CUDA's initialization do not count.
[[nodiscard]] SteadyState find_steady_state(const std::vector<std::string>& paths,
                                            const LoadOptions& options, const Filters& filters);

}  // namespace sprof::report
