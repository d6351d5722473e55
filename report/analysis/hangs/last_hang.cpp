#include "report/analysis/hangs/last_hang.h"

#include "recording/last_segments.h"
#include "report/analysis/hangs/stall_log.h"
#include "report/steps/reading.h"

namespace sprof::report {

std::optional<Hang> find_last_hang(const std::string& path, const HangSearch& search) {
  // These show the pace, and which lines are in the loop.
  constexpr size_t kEnoughSteps = 20;
  const auto has_enough = [](const StepSeries& each) { return each.runs.size() >= kEnoughSteps; };
  for (uint64_t size = search.least_size;; size *= 2) {
    const recording::Input input = recording::find_last_segments(path, size);
    const auto steps =
        std::make_shared<Steps>(read_last_steps(input, search.most_marks, search.on_read));
    if (input.offset != 0 && size < search.most_size &&
        std::ranges::none_of(steps->series, has_enough)) {
      continue;
    }
    if (steps->series.empty()) return std::nullopt;
    return judge_stall(StallLog(
        {input}, {.steps = steps, .most_nodes = search.most_nodes, .on_read = search.on_read}));
  }
}

}  // namespace sprof::report
