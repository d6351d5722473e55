#include "report/quality.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.h"

namespace sprof::report {

std::vector<std::string> list_warnings(const recording::Summary& summary) {
  std::vector<std::string> warnings;
  if (summary.damage.places != 0) {
    warnings.push_back(fmt::format("{} is damaged in {} ({}); every intact part is shown",
                                   summary.path, count_of(summary.damage.places, "place"),
                                   format_size(summary.damage.bytes)));
  }
  if (!summary.ending) {
    warnings.push_back(fmt::format(
        "{} is incomplete: {}; its first {} are shown", summary.path,
        summary.damage.cut_short ? "it is truncated, or is being written"
                                 : "it is still being written, or its recording was cut short",
        format_duration(summary.statistics.duration_ns)));
  }
  if (summary.kept_from_ns) {
    warnings.push_back(fmt::format("{} holds the run from {} on, as --max-size dropped older data",
                                   summary.path, format_duration(*summary.kept_from_ns)));
  }
  if (summary.statistics.lost_samples != 0) {
    warnings.push_back(fmt::format(
        "{} lost, as the recorder fell behind; a lower rate (-F) or a free core would help",
        count_of(summary.statistics.lost_samples, "sample")));
  }
  warnings.insert(warnings.end(), summary.notices.begin(), summary.notices.end());
  return warnings;
}

std::vector<std::string> list_warnings(const Selection& selection) {
  std::vector<std::string> warnings;
  for (const recording::Summary& summary : selection.profile().recordings) {
    for (std::string& warning : list_warnings(summary)) {
      if (std::ranges::count(warnings, warning) == 0) warnings.push_back(std::move(warning));
    }
  }
  if (const uint64_t shortened = selection.profile().shortened_stacks) {
    warnings.push_back(
        fmt::format("there are too many different stacks to hold, so {} of the rarest keep only "
                    "their beginning, their last lines and operator, and their leaf; --from and "
                    "--to choose a span that fits",
                    format_count(shortened)));
  }
  warnings.insert(warnings.end(), selection.warnings().begin(), selection.warnings().end());
  if (selection.metric() == Metric::kGpu && selection.profile().gpu.devices.empty()) {
    warnings.emplace_back(
        "this recording has no GPU time; `sprof record --gpu time` would say why");
  } else if (selection.unfiltered_total().of(selection.metric()) == 0) {
    warnings.emplace_back("there are no samples in this span of the recording");
  }
  return warnings;
}

}  // namespace sprof::report
