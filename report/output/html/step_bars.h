// The bars of the page's plot of steps, and which of them each sample belongs to.
#pragma once

#include <nlohmann/json.hpp>

#include "report/analysis/timed_profile.h"
#include "report/output/exports/step_groups.h"
#include "report/output/html/cells.h"
#include "report/output/json_text.h"

namespace sprof::report::html {

// Has the loader divide samples between the bars, as --steps would divide them.
void cut_at_bars(LoadOptions& options);

// A bar goes by a key. Keys that are equal when shifted right are those of neighbours, which the
// page then joins to save room; slow steps have keys that stay apart for longer. Key 0 is for what
// comes before the first step, and the greatest for what follows the last.
class StepBars {
 public:
  // No shift up to this joins start-up, warm-up, the steady state and exit.
  static constexpr uint32_t kMostShift = 10;

  // Both outlive this object.
  StepBars(const TimedProfile& timed, const Selection& selection);

  [[nodiscard]] bool empty() const { return keys_.empty(); }

  // Fills in the sample's bar and kind of step.
  void place(const TimedSample& sample, PageSample& placed) const;

  // For web/step_data.js. `lane_of` is by thread.
  [[nodiscard]] Json describe(const std::vector<uint32_t>& lane_of, uint32_t shift) const;

 private:
  [[nodiscard]] Json describe_series(const StepSeries& series,
                                     const std::vector<uint64_t>& edges) const;

  const LoadOptions& options_;
  const Selection& selection_;
  StepGroups groups_;
  std::vector<uint32_t> keys_;                    // By edge.
  std::vector<std::vector<uint64_t>> starts_ns_;  // By series, and by edge.
  std::vector<size_t> first_series_;              // By recording.
  // The series that have a plot, each with its lead thread.
  std::vector<std::pair<const StepSeries*, uint32_t>> plotted_;
};

}  // namespace sprof::report::html
