#pragma once

#include "report/filters/selection.h"
#include "report/views/diff_rows.h"

namespace sprof::report {

// One run's part in a comparison.
struct DiffSide {
  const Selection& selection;
  double scale = 1;  // One over its count of steps, if runs are compared by the step.
};

struct Diff {
  std::string view;
  std::string heading;
  std::string metric;
  std::string per{};  // "step", "entry" or the like; empty for whole runs.
  bool is_time = true;
  bool is_memory = false;
  Change total{};
  DiffRows rows{};
};

[[nodiscard]] Diff compare(const std::function<Table(const Selection&)>& view,
                           const DiffSide& before, const DiffSide& after);

// Whatever grew, beyond noise, by more than that share of the total before: the rows, or the total.
[[nodiscard]] std::vector<std::string> list_regressions(const Diff& diff, double share);

}  // namespace sprof::report
