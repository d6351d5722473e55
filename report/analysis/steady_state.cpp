#include "report/analysis/steady_state.h"

#include <algorithm>

#include "base/int_map.h"
#include "report/analysis/leads.h"

namespace sprof::report {
namespace {

constexpr uint32_t kLeastVisits = 3;
constexpr uint64_t kPartOfRest = 4;
constexpr size_t kMostUncounted = 1 << 16;

// Of one thread at one Python stack.
struct Visits {
  uint32_t thread = 0;
  uint32_t count = 0;
  uint64_t first_ns = ~0ULL;
  uint64_t last_ns = 0;
  bool may_be_steady = false;
};

class VisitLog {
 public:
  VisitLog(Profile& profile, const StackFacts& facts) : profile_(profile), facts_(facts) {}

  void add(uint64_t time_ns, const Entry& entry) {
    const StackFact fact = facts_.of(entry.stack);
    if (fact.phase == Phase::kShutdown) exits_ns_.try_emplace(entry.thread, time_ns);
    // Waits that no look caught are put with an earlier one, whose line may be over by now.
    if (const auto exit = exits_ns_.find(entry.thread);
        exit != exits_ns_.end() && time_ns >= exit->second)
      return;
    if (fact.python_stack == 0 || fact.has(tag::kParallelWorker | tag::kCudaInit) ||
        entry.weights.wall_ns == 0)
      return;
    // These are all that it takes to tell the lead threads.
    const auto [place, added] =
        places_.try_emplace(pack(entry.thread, fact.python_stack), visits_.size());
    if (added) {
      visits_.push_back({entry.thread});
      profile_.entries.push_back({fact.python_stack, entry.thread, {}, entry.region});
    }
    profile_.entries[place->second].weights += entry.weights;

    Visits& visits = visits_[place->second];
    uncounted_.emplace_back(time_ns, place->second);
    if (uncounted_.size() == kMostUncounted) count_visits();
    visits.first_ns =
        std::min(visits.first_ns, time_ns - std::min(time_ns, entry.weights.blocked_ns));
    visits.last_ns = std::max(visits.last_ns, time_ns);
    visits.may_be_steady = (fact.users_stack != 0 || fact.runs_model()) &&
                           fact.phase != Phase::kImport && fact.phase != Phase::kCompiling &&
                           fact.phase != Phase::kShutdown;
  }

  // A recording has a thread's running, waiting and queueing in turns, and not in order of time.
  void count_visits() {
    std::ranges::sort(uncounted_);
    for (const auto& [time_ns, place] : uncounted_) {
      Visits& visits = visits_[place];
      const auto [last, is_first] = last_place_.try_emplace(visits.thread, place);
      if (is_first || last->second != place) ++visits.count;
      last_place_[visits.thread] = place;
    }
    uncounted_.clear();
  }

  [[nodiscard]] std::vector<Visits> of(const std::vector<uint32_t>& threads) const {
    std::vector<Visits> chosen;
    std::ranges::copy_if(visits_, std::back_inserter(chosen), [&](const Visits& visits) {
      return visits.may_be_steady && std::ranges::binary_search(threads, visits.thread);
    });
    return chosen;
  }

 private:
  Profile& profile_;
  const StackFacts& facts_;
  IntMap<size_t> places_;
  IntMap<size_t> last_place_;
  IntMap<uint64_t> exits_ns_;  // By thread.
  std::vector<Visits> visits_;
  std::vector<std::pair<uint64_t, size_t>> uncounted_;  // Times and places.
};

Selection select_processes(const Profile& profile, const Filters& filters) {
  return {profile,
          {.threads = filters.threads, .pids = filters.pids, .ranks = filters.ranks},
          Metric::kWall};
}

}  // namespace

bool is_selected(const StepSeries& series, const Filters& filters) {
  const auto is_its_rank = [&](uint32_t rank) {
    return std::to_string(rank) == series.process.rank;
  };
  return (filters.pids.empty() || std::ranges::count(filters.pids, series.process.pid) != 0) &&
         (filters.ranks.empty() || std::ranges::any_of(filters.ranks, is_its_rank));
}

std::optional<SteadyState> span_of_steps(const LoadOptions& options, const Filters& filters) {
  if (!options.steps) return std::nullopt;
  SteadyState steady{.basis = SteadyState::Basis::kFirstStep};
  for (const StepSeries& series : options.steps->series) {
    const TimeSpan loaded = options.span_of(series);
    // Whoever asks for the first steps means them.
    const TimeSpan span = options.span_by_series.empty() ? series.steady.within(loaded) : loaded;
    if (!series.is_main_loop || !is_selected(series, filters) || series.count_in(span) == 0)
      continue;
    TimeSpan& all = steady.by_recording.try_emplace(series.recording, span).first->second;
    // Processes that take turns, as in a sweep, have no time in common.
    all = {all.within(span).length_ns() != 0 ? std::max(all.from_ns, span.from_ns)
                                             : std::min(all.from_ns, span.from_ns),
           std::max(all.to_ns, span.to_ns)};
  }
  for (const auto& [recording, span] : steady.by_recording) {
    if (span.length_ns() > steady.length_ns())
      std::tie(steady.from_ns, steady.to_ns) = std::pair(span.from_ns, span.to_ns);
  }
  return steady.length_ns() != 0 ? std::optional(steady) : std::nullopt;
}

SteadyState find_steady_state(const std::vector<std::string>& paths, const LoadOptions& options,
                              const Filters& filters) {
  using Basis = SteadyState::Basis;
  if (const auto steps = span_of_steps(options, filters)) return *steps;
  Profile profile;
  const StackFacts facts(profile);
  VisitLog log(profile, facts);
  stream_profile(profile, paths, options,
                 [&](uint64_t time_ns, const Entry& entry) { log.add(time_ns, entry); });
  log.count_visits();
  const Selection selection = select_processes(profile, filters);
  const std::vector<Visits> visits = log.of(find_lead_threads(selection, facts));
  SteadyState whole{profile.from_ns, profile.to_ns};
  if (visits.empty()) return whole;

  const uint64_t end_ns = std::clamp(std::ranges::max(visits, {}, &Visits::last_ns).last_ns + 1,
                                     whole.from_ns, whole.to_ns);
  for (const Basis basis : {Basis::kRepeatedCode, Basis::kLastingCode}) {
    uint64_t start_ns = end_ns;
    for (const Visits& each : visits) {
      if (each.first_ns < start_ns &&
          (each.last_ns - each.first_ns) * kPartOfRest >= end_ns - each.first_ns &&
          (basis == Basis::kLastingCode || each.count >= kLeastVisits)) {
        start_ns = each.first_ns;
      }
    }
    // A short loop at the very end, such as one that prints results, is not what the run was about.
    if ((end_ns - start_ns) * 20 > end_ns - whole.from_ns)
      return {std::max(start_ns, whole.from_ns), end_ns, basis};
  }
  return whole;
}

}  // namespace sprof::report
