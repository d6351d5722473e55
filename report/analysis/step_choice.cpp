#include "report/analysis/step_choice.h"

#include <re2/re2.h>

#include "base/error.h"
#include "report/analysis/step_tails.h"
#include "report/steps/reading.h"

namespace sprof::report {
namespace {

void narrow(LoadOptions& options, std::vector<TimeSpan> spans) {
  TimeSpan hull{~0ULL, 0};
  for (const TimeSpan span : spans) {
    if (span.length_ns() != 0)
      hull = {std::min(hull.from_ns, span.from_ns), std::max(hull.to_ns, span.to_ns)};
  }
  hull = hull.within({options.from_ns, options.to_ns});
  if (hull.length_ns() == 0)
    throw Error("--steps, --steady, --from and --to have no time in common. Leave one out.");
  options.from_ns = hull.from_ns;
  options.to_ns = hull.to_ns;
  options.span_by_series = std::move(spans);
}

[[noreturn]] void refuse(const std::vector<std::string>& paths, const Steps& steps) {
  if (steps.series.empty()) {
    throw Error("--steps: {} has no steps. To count them, call sprof.step() at the end of each.",
                paths.front());
  }
  StepRange all{~0ULL, 0};
  for (const StepSeries& series : steps.series)
    all = {std::min(all.first, series.runs[0].first),
           std::max(all.last, series.runs.back().last())};
  throw Error("--steps: {} has no such steps. Its steps are {}:{}.", paths.front(), all.first,
              all.last);
}

void keep_steps(const std::vector<std::string>& paths, StepRange range, bool steady_only,
                LoadOptions& options) {
  std::vector<TimeSpan> spans;
  bool has_any = false;
  for (const StepSeries& series : options.steps->series) {
    const std::optional<TimeSpan> span = series.span_of(range.first, range.last);
    has_any |= span.has_value();
    spans.push_back(span.value_or(TimeSpan{0, 0}).within(steady_only ? series.steady : TimeSpan{}));
  }
  if (!has_any) refuse(paths, *options.steps);
  narrow(options, std::move(spans));
}

}  // namespace

StepRange parse_step_range(std::string_view text) {
  static const RE2 kRange(R"(\s*(\d{0,18})\s*(:|-|\.\.|)\s*(\d{0,18})\s*)");
  std::string first;
  std::string separator;
  std::string last;
  if (!RE2::FullMatch(std::string(text), kRange, &first, &separator, &last) ||
      (first.empty() && (last.empty() || separator != ":")) ||
      (separator.empty() && !last.empty())) {
    throw Error("--steps '{}' is no range of steps. Write FIRST:LAST, such as 10:20, 10: or 10.",
                text);
  }
  if (separator.empty()) last = first;
  const StepRange range{first.empty() ? 0 : std::stoull(first),
                        last.empty() ? ~0ULL : std::stoull(last)};
  if (range.first > range.last)
    throw Error("--steps '{}' ends before it begins. Write {}:{}.", text, range.last, range.first);
  return range;
}

const StepSeries* find_speaking_steps(const std::vector<const StepSeries*>& of_leads,
                                      const LoadOptions& options, const Filters& filters) {
  const auto has_steps = [&](const StepSeries& series) {
    return series.count_in(options.span_of(series)) != 0;
  };
  for (const StepSeries* series : of_leads) {
    if (has_steps(*series)) return series;
  }
  for (const StepSeries& series : options.steps->series) {
    if (is_selected(series, filters) && has_steps(series)) return &series;
  }
  return nullptr;
}

void choose_steps(const std::vector<std::string>& paths, const Filters& filters,
                  const StepChoice& choice, LoadOptions& options) {
  // A mark takes about a sixth of an entry's room.
  constexpr size_t kMarksPerEntry = 6;
  const auto steps = std::make_shared<Steps>(read_steps(
      paths, std::min(options.most_entries, SIZE_MAX / kMarksPerEntry) * kMarksPerEntry));
  options.steps = steps;
  if (choice.range || choice.shows_numbers) move_tails(paths, options, *steps);

  if (choice.range) return keep_steps(paths, *choice.range, choice.steady_only, options);
  if (!choice.steady_only) return;
  if (span_of_steps(options, filters)) return keep_steps(paths, {}, true, options);
  const SteadyState steady = find_steady_state(paths, options, filters);
  if (steady.basis == SteadyState::Basis::kWholeRun) return;
  options.from_ns = steady.from_ns;
  options.to_ns = steady.to_ns;
}

}  // namespace sprof::report
