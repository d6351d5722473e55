#include "report/views/diff_run.h"

#include "base/clock.h"
#include "report/analysis/evidence.h"
#include "report/analysis/leads.h"
#include "report/analysis/per_step.h"

namespace sprof::report {
namespace {

bool chooses_by_stack(const Filters& filters) {
  return !filters.focus.empty() || !filters.regions.empty() || !filters.phases.empty();
}

// Start-up is no part of a step. Divided by different counts, it would pass for a change.
void keep_to_steady_steps(LoadOptions& options) {
  if (!options.span_by_series.empty()) return;
  TimeSpan hull{~0ULL, 0};
  for (const StepSeries& series : options.steps->series) {
    const TimeSpan span = series.steady.within({options.from_ns, options.to_ns});
    options.span_by_series.push_back(span);
    if (span.length_ns() != 0)
      hull = {std::min(hull.from_ns, span.from_ns), std::max(hull.to_ns, span.to_ns)};
  }
  options.from_ns = hull.from_ns;
  options.to_ns = hull.to_ns;
}

// Returns the steady state, if it is to be a slice of what is loaded.
std::optional<SteadyState> choose_span(DiffInput& input, DiffUnit unit) {
  // A region may lie outside the steps.
  if (unit == DiffUnit::kCountedStep && input.filters.regions.empty())
    keep_to_steady_steps(input.options);
  if (unit != DiffUnit::kGivenStep) return std::nullopt;
  SteadyState steady = find_steady_state(input.paths, input.options, input.filters);
  cut_around(steady, input.options);
  return steady;
}

}  // namespace

DiffRun::DiffRun(DiffInput input, DiffUnit unit, const ChooseMetric& choose_metric)
    : input_(std::move(input)),
      steady_(choose_span(input_, unit)),
      profile_(load_profile(input_.paths, input_.options)),
      selection_(profile_, input_.filters, choose_metric(profile_)) {
  find_leads();
  find_steps();
  select_leads(unit);
}

// Whatever the other filters say: a worker does not set the pace because it was asked about.
void DiffRun::find_leads() {
  const Selection processes(
      profile_, {.pids = input_.filters.pids, .ranks = input_.filters.ranks, .all_frames = true},
      Metric::kWall);
  lead_threads_ = find_lead_threads(processes, StackFacts(profile_));
}

TimeSpan DiffRun::measured_span(const StepSeries& series) const {
  const TimeSpan loaded = input_.options.span_of(series);
  return input_.options.span_by_series.empty() ? series.steady.within(loaded) : loaded;
}

// Ranks that do not wait for each other differ, and the job ends with the slowest.
void DiffRun::find_steps() {
  if (!input_.options.steps) return;
  std::vector<const StepSeries*> candidates = find_lead_steps(profile_, lead_threads_);
  // A few short steps may have had no sample.
  if (candidates.empty()) {
    for (const StepSeries& series : input_.options.steps->series) candidates.push_back(&series);
  }
  std::erase_if(candidates, [&](const StepSeries* series) {
    return !series->is_main_loop || !is_selected(*series, input_.filters);
  });
  uint64_t most = 0;
  for (const StepSeries* series : candidates)
    most = std::max(most, series->count_in(measured_span(*series)));
  for (const StepSeries* series : candidates) {
    const uint64_t count = series->count_in(measured_span(*series));
    if (count == 0 || 2 * count < most) continue;
    StepTimes times(*series, measured_span(*series));
    if (times.count() == 0 || (steps_ && times.mean_s() <= steps_->mean_s())) continue;
    series_ = series;
    steps_ = std::move(times);
  }
  if (series_ == nullptr) return;
  const TimeSpan span = measured_span(*series_);
  for (size_t index = series_->run_at(span.from_ns);
       index < series_->runs.size() && span.has(series_->runs[index].end_ns); ++index) {
    const StepRun& run = series_->runs[index];
    const TimeSpan own{series_->start_of(index), run.end_ns};
    if (own.length_ns() / run.count > run.wall_ns) evaluation_ns_ += series_->evaluation_ns(own);
  }
}

void DiffRun::select_leads(DiffUnit unit) {
  std::vector<bool> is_lead(profile_.threads.size());
  for (const uint32_t thread : lead_threads_) is_lead[thread] = true;
  // Without counted steps, a filter knows better than the search for a steady state.
  if (steady_ && !steps_ && chooses_by_stack(input_.filters)) steady_.reset();
  const auto is_measured = [&](const Entry& entry) {
    return !steady_ || entry.slice == kSteadySlice;
  };
  for (const Entry& entry : profile_.entries) {
    if (!is_measured(entry)) continue;
    all_cpu_ns_ += entry.weights.cpu_ns;
    if (is_lead[entry.thread]) lead_total_ += entry.weights;
  }

  Filters filters = input_.filters;
  filters.skip_idle_helpers = false;
  const Selection all(profile_, filters, Metric::kWall);
  leads_.emplace(all.narrowed(Metric::kWall, [&](const Entry& entry) {
    return is_lead[entry.thread] && is_measured(entry);
  }));
  is_part_ = unit == DiffUnit::kEntry || leads_->total().wall_ns != lead_total_.wall_ns;

  for (const ProgressCount& count : profile_.progress) {
    const bool is_wanted =
        unit == DiffUnit::kEntry
            ? ('/' + profile_.regions[count.region]).ends_with('/' + filters.regions[0])
            : count.region == 0;
    if (!is_wanted || (steady_ && count.slice != kSteadySlice)) continue;
    for (const uint32_t thread : lead_threads_)
      lead_count_ += profile_.threads[thread].process == count.process ? count.count : 0;
  }
}

bool DiffRun::has_own_end() const {
  return !input_.ends_at_given_time &&
         std::ranges::all_of(profile_.recordings, [](const recording::Summary& summary) {
           return summary.ending && !summary.ending->unknown && !summary.kept_from_ns;
         });
}

void DiffRun::leave_out_evaluation() {
  if (evaluation_ns_ == 0) return;
  leads_.emplace(leads_->narrowed(
      Metric::kWall, [](const Entry& entry) { return entry.part != StepPart::kEvaluation; }));
}

// The given number includes the steps that warm up.
double DiffRun::counted_per_given() const {
  return ratio(series_->count_in(input_.options.span_of(*series_)), input_.filters.per);
}

double DiffRun::whole_s(DiffUnit unit) const {
  const double length_s = to_seconds(TimeSpan{profile_.from_ns, profile_.to_ns}.length_ns());
  if (unit == DiffUnit::kRun) return length_s;
  if (unit != DiffUnit::kGivenStep) return steps_ ? steps_->mean_s() : 0;
  if (steps_) return steps_->mean_s() * counted_per_given();
  return (steady_ ? to_seconds(steady_->length_ns()) : length_s) /
         static_cast<double>(input_.filters.per);
}

double DiffRun::lead_units(DiffUnit unit) const {
  const auto threads = static_cast<double>(lead_threads_.size());
  if (unit == DiffUnit::kRun) return threads;
  if (unit != DiffUnit::kGivenStep) return static_cast<double>(lead_count_);
  return steps_ ? static_cast<double>(lead_count_) / counted_per_given()
                : threads * static_cast<double>(input_.filters.per);
}

RunTime DiffRun::time(DiffUnit unit, bool of_part) const {
  // Samples have unequal weights, so they say as much as this part of their number would.
  constexpr double kEfficiency = 2.0 / 3;
  constexpr double kMostCrowded = 0.99;
  const uint64_t threads = std::max<size_t>(lead_threads_.size(), 1);
  RunTime time{.seconds = whole_s(unit)};
  if (unit != DiffUnit::kRun) time.steps = steps_;
  time.length_s = to_seconds(lead_total_.wall_ns / threads);
  time.active_share = 1 - ratio(lead_total_.blocked_ns, lead_total_.wall_ns);
  // While a thread waits for a CPU, something else has it: at most this long, the job itself.
  const uint64_t own_ns = all_cpu_ns_ - lead_total_.cpu_ns / threads;
  const uint64_t waited_ns = lead_total_.runnable_ns / threads;
  time.crowded_share = std::min(
      kMostCrowded, ratio(waited_ns - std::min(waited_ns, own_ns), lead_total_.wall_ns / threads));
  if (!of_part) return time;

  const Weights& part = leads_->total();
  const double units = lead_units(unit);
  time.seconds = units > 0 ? to_seconds(part.wall_ns) / units : 0;
  const double samples = ratio(part.sampled(Metric::kWall), sampling_period_ns(profile_));
  const double grain_s = std::max(time.seconds / std::max(samples, 1.0),
                                  units > 0 ? to_seconds(sampling_period_ns(profile_)) / units : 0);
  // A part that no sample found may still have had the time of one.
  time.variance = grain_s * std::max(time.seconds, grain_s) *
                  (1 - ratio(part.wall_ns, lead_total_.wall_ns)) / kEfficiency;
  return time;
}

}  // namespace sprof::report
