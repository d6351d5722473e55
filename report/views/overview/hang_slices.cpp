#include "report/views/overview/hang_slices.h"

#include "report/analysis/per_step.h"

namespace sprof::report {

SteadyState cut_around_hang(const Hang& hang, const std::vector<std::string>& paths,
                            const Filters& filters, LoadOptions& options) {
  if (!std::ranges::all_of(options.steps->series, &StepSeries::is_main_loop)) {
    const auto steps = std::make_shared<Steps>(*options.steps);
    for (StepSeries& series : steps->series) series.is_main_loop = true;
    options.steps = steps;
  }
  options.cuts_ns.clear();
  options.cuts_by_recording.clear();
  SteadyState steady = span_of_steps(options, filters).value_or(SteadyState{});
  if (steady.length_ns() == 0) {
    LoadOptions before = options;
    before.to_ns = std::max(hang.since_ns, options.from_ns + 1);
    steady = find_steady_state(paths, before, filters);
  }
  cut_around(steady, options);
  for (const auto& [recording, span] : hang.by_recording) {
    std::vector<uint64_t>& cuts =
        options.cuts_by_recording.try_emplace(recording, options.cuts_ns).first->second;
    if (cuts.back() == ~0ULL) cuts.back() = std::max(span.from_ns, cuts.front());
    cuts.push_back(std::max(span.from_ns, cuts.back()));
    cuts.push_back(std::max(span.to_ns + 1, cuts.back()));
  }
  return steady;
}

}  // namespace sprof::report
