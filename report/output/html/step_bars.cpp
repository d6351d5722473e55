#include "report/output/html/step_bars.h"

#include <bit>

#include "base/safe_text.h"
#include "base/units.h"
#include "report/analysis/leads.h"
#include "report/analysis/ranks.h"

namespace sprof::report::html {
namespace {

constexpr size_t kMostEvenBars = 1000;
constexpr size_t kMostSlowBars = 256;
constexpr size_t kMostPlots = 64;

StepGroups group_for_bars(const LoadOptions& options) {
  return group_steps(options, kMostEvenBars, kMostSlowBars);
}

std::vector<uint64_t> starts_of(const StepSeries& series, const std::vector<uint64_t>& edges) {
  std::vector<uint64_t> starts_ns;
  for (const uint64_t step : edges) starts_ns.push_back(start_of_step(series, step));
  return starts_ns;
}

// The loader cuts a process's samples wherever a part begins, even one like the last.
void begin_parts_at(const std::vector<uint64_t>& times_ns, StepSeries& series) {
  std::map<uint64_t, StepPart> parts(series.parts.begin(), series.parts.end());
  for (const uint64_t time_ns : times_ns) parts.emplace(time_ns, series.part_at(time_ns).first);
  series.parts.assign(parts.begin(), parts.end());
}

std::vector<uint32_t> make_keys(const Steps& steps, const StepGroups& groups) {
  constexpr uint32_t kMostShift = StepBars::kMostShift;
  std::map<uint64_t, uint32_t> outlasts;  // By edge: the greatest shift that it must survive.
  for (size_t place = groups.slow.size(); place-- > 0;) {
    const auto shift = static_cast<uint32_t>(kMostShift - 1 - std::bit_width(place));
    outlasts[groups.slow[place]] = outlasts[groups.slow[place] + 1] = shift;
  }
  outlasts[groups.edges.front()] = outlasts[groups.edges.back()] = kMostShift;
  for (const StepSeries& series : steps.series)
    outlasts[step_at(series, series.steady.from_ns)] = kMostShift;
  std::vector<uint32_t> keys;
  uint32_t key = 0;
  for (const uint64_t edge : groups.edges) {
    const uint32_t shift = outlasts[edge];
    keys.push_back(key = ((key >> shift) + 1) << shift);
  }
  return keys;
}

StepKind kind_of(StepPart part) {
  if (is_typical(part)) return StepKind::kTypical;
  if (part == StepPart::kSlow) return StepKind::kSlow;
  return part == StepPart::kEvaluation ? StepKind::kEvaluation : StepKind::kNeither;
}

}  // namespace

void cut_at_bars(LoadOptions& options) {
  const StepGroups groups = group_for_bars(options);
  if (groups.edges.empty()) return;
  // GPU time is divided by a recording's cuts alone, and costs memory for each. So only its first
  // rank gives cuts.
  std::shared_ptr<Steps> divided;
  for (size_t index = 0; index < options.steps->series.size(); ++index) {
    const StepSeries& series = options.steps->series[index];
    const std::vector<uint64_t> starts_ns = starts_of(series, groups.edges);
    if (options.cuts_by_recording.try_emplace(series.recording, starts_ns).second) continue;
    if (!divided) divided = std::make_shared<Steps>(*options.steps);
    begin_parts_at(starts_ns, divided->series[index]);
  }
  if (divided) options.steps = std::move(divided);
}

StepBars::StepBars(const TimedProfile& timed, const Selection& selection)
    : options_(timed.options()), selection_(selection), groups_(group_for_bars(options_)) {
  if (groups_.edges.empty()) return;
  const Profile& profile = selection.profile();
  const std::vector<uint32_t> leads = find_lead_threads(selection, StackFacts(profile));
  for (const StepSeries* series : find_lead_steps(profile, leads)) {
    if (plotted_.size() == kMostPlots || series->count_in(options_.span_of(*series)) == 0) continue;
    plotted_.emplace_back(series, *std::ranges::find(leads, series, [&](uint32_t lead) {
                            return profile.steps_of(profile.threads[lead].process);
                          }));
  }
  if (plotted_.empty()) return;

  keys_ = make_keys(*options_.steps, groups_);
  const std::vector<StepSeries>& all = options_.steps->series;
  for (const StepSeries& series : all) starts_ns_.push_back(starts_of(series, groups_.edges));
  for (uint32_t recording = 0; recording < profile.recordings.size(); ++recording) {
    const auto first = std::ranges::find(all, recording, &StepSeries::recording);
    first_series_.push_back(first != all.end() ? first - all.begin() : 0);
  }
}

void StepBars::place(const TimedSample& sample, PageSample& placed) const {
  if (empty()) return;
  const Profile& profile = selection_.profile();
  const std::vector<StepSeries>& all = options_.steps->series;
  const uint32_t process = profile.threads[sample.thread].process;
  const StepSeries* own = profile.steps_followed_by(process);
  const bool on_gpu = sample.metric == Metric::kGpu;
  const size_t series =
      own != nullptr && !on_gpu ? own - all.data() : first_series_[profile.recording_of[process]];
  // A sample that was cut ends where the next bar begins.
  const uint64_t time_ns = std::max<uint64_t>(sample.end_ns, 1) - 1;
  const std::vector<uint64_t>& starts_ns = starts_ns_[series];
  const auto edges_passed = std::ranges::upper_bound(starts_ns, time_ns) - starts_ns.begin();
  placed.bar = edges_passed != 0 ? keys_[edges_passed - 1] : 0;
  // GPU time has the part of some launch, which may have been at another time.
  if (own != nullptr)
    placed.kind = kind_of(on_gpu ? all[series].part_at(time_ns).first : sample.part);
}

Json StepBars::describe(const std::vector<uint32_t>& lane_of, uint32_t shift) const {
  const Profile& profile = selection_.profile();
  std::vector<uint32_t> keys;
  std::vector<uint64_t> edges;
  for (size_t edge = 0; edge < keys_.size(); ++edge) {
    if (!keys.empty() && keys.back() == keys_[edge] >> shift) continue;
    keys.push_back(keys_[edge] >> shift);
    edges.push_back(groups_.edges[edge]);
  }
  const std::vector<StepSeries>& all = options_.steps->series;
  Json counts = Json::array();
  for (const StepSeries& series : all) {
    const TimeSpan loaded = options_.span_of(series);
    const Pace pace = series.pace(loaded);
    counts.push_back({{"first", step_at(series, loaded.from_ns)},
                      {"end", step_at(series, loaded.to_ns)},
                      {"typical", pace.typical_count},
                      {"slow", pace.slow.size()},
                      {"medianS", to_seconds(pace.median_ns)}});
  }
  std::vector<bool> is_filtered(profile.threads.size());
  for (const Entry& entry : profile.entries) {
    if (entry.weights.wall_ns != 0 && !selection_.accepts(entry)) is_filtered[entry.thread] = true;
  }
  Json plots = Json::array();
  uint64_t first_steady = edges.front();
  for (const auto& [series, thread] : plotted_) {
    Json& plot = plots.emplace_back(describe_series(*series, edges));
    plot["series"] = series - all.data();
    plot["name"] = printable(rank_label(profile, thread));
    plot["lane"] = lane_of[thread];
    plot["isFiltered"] = static_cast<bool>(is_filtered[thread]);
    first_steady = std::max(first_steady, step_at(*series, series->steady.from_ns));
  }
  return {{"keys", keys},
          {"edges", edges},
          {"firstSteady", first_steady},
          {"series", counts},
          {"plots", plots}};
}

Json StepBars::describe_series(const StepSeries& series, const std::vector<uint64_t>& edges) const {
  const TimeSpan loaded = options_.span_of(series);
  const std::vector<uint64_t> starts_ns = starts_of(series, edges);
  Json bars = Json::array();
  for (size_t bar = 0; bar + 1 < edges.size(); ++bar) {
    const StepSum sum = sum_steps(series, loaded, edges[bar], edges[bar + 1]);
    bars.push_back({(starts_ns[bar + 1] - starts_ns[bar]) / kNsPerUs, sum.count, sum.slow_count,
                    sum.wall_ns / kNsPerUs, sum.count > 1 ? sum.longest_ns / kNsPerUs : 0,
                    sum.evaluation_ns / kNsPerUs, sum.is_exact ? 1 : 0});
  }
  const uint64_t after_ns = series.evaluation_ns(loaded.within({starts_ns.back(), ~0ULL}));
  return {{"startS", to_seconds(starts_ns.front())},
          {"bars", bars},
          {"lastEvaluationS", to_seconds(after_ns)}};
}

}  // namespace sprof::report::html
