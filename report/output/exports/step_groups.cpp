#include "report/output/exports/step_groups.h"

#include <set>

namespace sprof::report {
namespace {

uint64_t round_width(uint64_t count, size_t most_groups) {
  for (uint64_t decade = 1;; decade *= 10) {
    for (const uint64_t factor : {1, 2, 5}) {
      if ((count - 1) / (factor * decade) < most_groups) return factor * decade;
    }
  }
}

std::vector<uint64_t> find_slowest(const LoadOptions& options, size_t most) {
  std::map<uint64_t, uint64_t> longest_ns;  // By step, on any rank.
  for (const StepSeries& series : options.steps->series) {
    const TimeSpan loaded = options.span_of(series);
    for (const StepRun& run : series.runs) {
      if (run.is_slow && loaded.has(run.end_ns))
        longest_ns[run.first] = std::max(longest_ns[run.first], run.wall_ns);
    }
  }
  std::vector<std::pair<uint64_t, uint64_t>> order(longest_ns.begin(), longest_ns.end());
  std::ranges::stable_sort(order, std::greater(), &std::pair<uint64_t, uint64_t>::second);
  std::vector<uint64_t> steps;
  for (size_t i = 0; i < std::min(most, order.size()); ++i) steps.push_back(order[i].first);
  return steps;
}

}  // namespace

StepGroups group_steps(const LoadOptions& options, size_t most_even, size_t most_slow) {
  if (!options.steps) return {};
  uint64_t first = ~0ULL;
  uint64_t end = 0;
  std::set<uint64_t> edges;
  for (const StepSeries& series : options.steps->series) {
    const TimeSpan loaded = options.span_of(series);
    if (series.count_in(loaded) == 0) continue;
    first = std::min(first, step_at(series, loaded.from_ns));
    end = std::max(end, step_at(series, loaded.to_ns));
    edges.insert(step_at(series, series.steady.from_ns));
  }
  if (first >= end) return {};

  StepGroups groups{{}, find_slowest(options, most_slow), round_width(end - first, most_even)};
  for (uint64_t group = first / groups.width; group < (end - 1) / groups.width; ++group)
    edges.insert((group + 1) * groups.width);
  for (const uint64_t step : groups.slow) edges.insert({step, step + 1});
  edges.insert({first, end});
  groups.edges.assign(edges.find(first), edges.upper_bound(end));
  return groups;
}

uint64_t step_at(const StepSeries& series, uint64_t time_ns) {
  const size_t run = series.run_at(time_ns);
  return run < series.runs.size() ? series.runs[run].first + series.ended_before(run, time_ns)
                                  : series.runs.back().last() + 1;
}

uint64_t start_of_step(const StepSeries& series, uint64_t step) {
  const std::optional<TimeSpan> rest = series.span_of(step, ~0ULL);
  return rest ? rest->from_ns : series.runs.back().end_ns + 1;
}

StepSum sum_steps(const StepSeries& series, TimeSpan loaded, uint64_t first, uint64_t end) {
  first = std::max(first, step_at(series, loaded.from_ns));
  end = std::min(end, step_at(series, loaded.to_ns));
  StepSum sum;
  if (first >= end || loaded.length_ns() == 0) return sum;
  for (auto run = std::ranges::lower_bound(series.runs, first, {}, &StepRun::last);
       run != series.runs.end() && run->first < end; ++run) {
    const uint64_t count = std::min(end, run->last() + 1) - std::max(first, run->first);
    sum.count += count;
    sum.slow_count += run->is_slow ? 1 : 0;
    sum.wall_ns += count * run->wall_ns;
    sum.longest_ns = std::max(sum.longest_ns, run->wall_ns);
    sum.is_exact &= run->is_whole && run->count == 1;
  }
  const TimeSpan span{start_of_step(series, first), start_of_step(series, end)};
  sum.evaluation_ns = std::min(series.evaluation_ns(span),
                               span.length_ns() - std::min(span.length_ns(), sum.wall_ns));
  return sum;
}

}  // namespace sprof::report
