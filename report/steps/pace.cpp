#include "report/steps/pace.h"

#include "base/clock.h"

namespace sprof::report {
namespace {

// A step is compared with this many around it, so that a drift makes none of them slow.
constexpr size_t kNeighbours = 41;
constexpr size_t kMostWarmUps = 5;
// The scheduler alone holds a step up for this long.
constexpr uint64_t kLeastExcessNs = 5 * kNsPerMs;
// In median absolute deviations, which for normal noise is six standard deviations.
constexpr uint64_t kLeastDeviations = 9;
constexpr size_t kLeastStepsForTrend = 20;

uint64_t median_of(std::vector<uint64_t>& values) {
  const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
  std::ranges::nth_element(values, middle);
  return values.empty() ? 0 : *middle;
}

std::vector<uint64_t> whole_walls(std::span<const StepRun> runs) {
  std::vector<uint64_t> walls;
  for (const StepRun& run : runs) {
    if (run.is_whole) walls.push_back(run.wall_ns);
  }
  return walls;
}

// Runs share them in small groups, which spares most of the sorting.
constexpr size_t kGroupSize = 8;

std::span<const StepRun> neighbours_of(const StepSeries& series, size_t run) {
  const size_t middle = run - run % kGroupSize + kGroupSize / 2;
  const size_t count = std::min(kNeighbours, series.runs.size());
  return std::span(series.runs)
      .subspan(std::min(middle - std::min(middle, count / 2), series.runs.size() - count), count);
}

void find_outliers(StepSeries& series) {
  uint64_t limit_ns = 0;
  for (size_t index = 0; index < series.runs.size(); ++index) {
    if (index % kGroupSize == 0) {
      std::vector<uint64_t> walls = whole_walls(neighbours_of(series, index));
      const uint64_t usual_ns = median_of(walls);
      for (uint64_t& ns : walls) ns = std::max(ns, usual_ns) - std::min(ns, usual_ns);
      limit_ns =
          usual_ns + std::max({usual_ns, kLeastExcessNs, kLeastDeviations * median_of(walls)});
    }
    StepRun& run = series.runs[index];
    run.is_slow = run.is_whole && run.count == 1 && run.wall_ns > limit_ns;
  }
}

// Starting its workers, its metrics and saving the best model make no marks. So where a step with
// an evaluation is still slow, all but a usual step's time goes with that.
void widen_evaluations(StepSeries& series) {
  const bool works_first =
      series.basis != StepBasis::kStep && series.boundary != StepSeries::Boundary::kAfterOptimizer;
  std::vector<TimeSpan> spans = series.evaluations;
  for (size_t index = 0; index < series.runs.size(); ++index) {
    StepRun& run = series.runs[index];
    const TimeSpan span{series.start_of(index), run.end_ns};
    if (!run.is_slow || series.evaluation_ns(span) == 0) continue;
    run.wall_ns = usual_wall_ns(series, index);
    run.is_slow = run.is_whole = false;
    spans.push_back(works_first ? TimeSpan{span.from_ns + run.wall_ns, span.to_ns}
                                : TimeSpan{span.from_ns, span.to_ns - run.wall_ns});
  }
  std::ranges::sort(spans, {}, &TimeSpan::from_ns);
  series.evaluations.clear();
  for (const TimeSpan span : spans) {
    if (series.evaluations.empty() || span.from_ns > series.evaluations.back().to_ns)
      series.evaluations.push_back(span);
    series.evaluations.back().to_ns = std::max(series.evaluations.back().to_ns, span.to_ns);
  }
}

void find_steady_steps(StepSeries& series) {
  std::vector<StepRun>& runs = series.runs;
  size_t first = 1;
  while (first <= std::min(kMostWarmUps, runs.size() / 4) && runs[first].is_slow) ++first;
  for (StepRun& run : std::span(runs).first(first)) run.is_slow = false;
  series.steady = {runs[first - 1].end_ns + 1, runs.back().end_ns + 1};
}

std::span<const StepRun> steady_runs(const StepSeries& series) {
  return std::span(series.runs).subspan(series.run_at(series.steady.from_ns));
}

// Other jobs on the machine move the pace up and down, but rarely up throughout.
bool slows_down(const StepSeries& series) {
  if (steady_runs(series).size() < kLeastStepsForTrend) return false;
  const std::vector<uint64_t> fifths = medians_over_time(series, 5);
  return 4 * fifths[4] > 5 * fifths[0] && fifths[2] > fifths[0] && fifths[3] > fifths[1] &&
         fifths[4] > fifths[2];
}

void divide_into_parts(StepSeries& series) {
  std::map<uint64_t, StepPart> starts;
  const size_t first = series.run_at(series.steady.from_ns);
  StepPart last = StepPart::kOutside;
  for (size_t index = first; index < series.runs.size(); ++index) {
    constexpr StepPart kThirds[] = {StepPart::kEarly, StepPart::kTypical, StepPart::kLate};
    StepPart part =
        kThirds[series.slows_down ? 3 * (index - first) / (series.runs.size() - first) : 1];
    if (series.runs[index].is_slow) part = StepPart::kSlow;
    if (std::exchange(last, part) != part) starts[series.start_of(index) + 1] = part;
  }
  starts[series.steady.to_ns] = StepPart::kOutside;

  for (const auto [from_ns, to_ns] : series.evaluations) {
    const TimeSpan span{from_ns + 1, to_ns + 1};  // A sample stands for the time up to it.
    if (span.length_ns() == 0) continue;
    const auto after = starts.upper_bound(span.to_ns);
    const StepPart resumed =
        after != starts.begin() ? std::prev(after)->second : StepPart::kOutside;
    starts.erase(starts.lower_bound(span.from_ns), after);
    starts[span.from_ns] = StepPart::kEvaluation;
    starts[span.to_ns] = resumed;
  }
  series.parts.assign(starts.begin(), starts.end());
}

}  // namespace

uint64_t usual_length_ns(const StepSeries& series) {
  std::vector<uint64_t> lengths;
  for (size_t index = 0; index < series.runs.size(); ++index) {
    const StepRun& run = series.runs[index];
    if (run.is_whole) lengths.push_back((run.end_ns - series.start_of(index)) / run.count);
  }
  return median_of(lengths);
}

uint64_t usual_wall_ns(const StepSeries& series, size_t run) {
  std::vector<uint64_t> walls = whole_walls(neighbours_of(series, run));
  return median_of(walls);
}

std::vector<uint64_t> medians_over_time(const StepSeries& series, size_t parts) {
  const std::span<const StepRun> runs = steady_runs(series);
  std::vector<uint64_t> medians;
  for (size_t part = 0; part < parts; ++part) {
    const size_t from = runs.size() * part / parts;
    std::vector<uint64_t> walls =
        whole_walls(runs.subspan(from, runs.size() * (part + 1) / parts - from));
    medians.push_back(median_of(walls));
  }
  return medians;
}

void judge_pace(StepSeries& series) {
  // A job that calls sprof.step() after each evaluation means it to be part of the step.
  const bool leaves_out_evaluation = 2 * series.evaluations.size() <= series.runs.size();
  for (size_t index = 0; index < series.runs.size(); ++index) {
    StepRun& run = series.runs[index];
    const TimeSpan span{series.start_of(index), run.end_ns};
    run.wall_ns =
        (span.length_ns() - (leaves_out_evaluation ? series.evaluation_ns(span) : 0)) / run.count;
  }
  find_outliers(series);
  if (leaves_out_evaluation) widen_evaluations(series);
  find_steady_steps(series);
  series.slows_down = slows_down(series);
  divide_into_parts(series);
}

}  // namespace sprof::report
