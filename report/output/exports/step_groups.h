// Steps as a picture has room for them: neighbours together, and the slow ones alone.
#pragma once

#include "report/loading/loader.h"

namespace sprof::report {

// Groups go by the steps' numbers, so they are the same for all ranks.
struct StepGroups {
  // The first step of each, and then the one after the last. Empty if no step was loaded.
  std::vector<uint64_t> edges;
  std::vector<uint64_t> slow;  // Those that were set apart for being slow, the longest first.
  uint64_t width = 1;          // Of a group that nothing divides.
};

// Of the steps that end in what `options` loads. Groups have a round width, and are divided around
// slow steps and where the steady state begins.
[[nodiscard]] StepGroups group_steps(const LoadOptions& options, size_t most_even,
                                     size_t most_slow);

// The first step that ends at or after that time; one more than the last if none does.
[[nodiscard]] uint64_t step_at(const StepSeries& series, uint64_t time_ns);

// Where --steps would begin with that step. After the last, where it would end.
[[nodiscard]] uint64_t start_of_step(const StepSeries& series, uint64_t step);

// What was measured of some steps of one process.
struct StepSum {
  uint64_t count = 0;
  uint64_t slow_count = 0;
  uint64_t wall_ns = 0;
  uint64_t longest_ns = 0;
  uint64_t evaluation_ns = 0;  // What `wall_ns` leaves out.
  bool is_exact = true;        // Whether each was timed by itself, from start to end.
};

// Of the steps from `first` up to `end` that end in `loaded`.
[[nodiscard]] StepSum sum_steps(const StepSeries& series, TimeSpan loaded, uint64_t first,
                                uint64_t end);

}  // namespace sprof::report
