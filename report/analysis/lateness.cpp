#include "report/analysis/lateness.h"

#include <set>

#include "base/int_map.h"
#include "report/loading/loader.h"

namespace sprof::report {
namespace {

constexpr double kLeastShare = 0.1;
// Of ranks times steps.
constexpr uint64_t kMostCells = 1 << 16;

// One rank in one step.
struct Cell {
  uint64_t wall_ns = 0;
  uint64_t wait_ns = 0;
  uint64_t queued_ns = 0;                              // For a CPU, outside of that wait.
  std::vector<std::pair<uint32_t, uint64_t>> lines{};  // The rest, by the user's frame.
};

using Row = std::vector<Cell>;  // By rank.

struct Rank {
  uint32_t thread = 0;
  const StepSeries* series = nullptr;
};

// With NCCL, the host does its waiting when it next needs a result of the GPU's.
bool is_waiting(const StackFact& fact) {
  return fact.phase == Phase::kCommunication || fact.activity == Activity::kGpuWait;
}

std::vector<Rank> find_ranks(const Profile& profile, const std::vector<uint32_t>& leads) {
  std::vector<Rank> ranks;
  std::set<const StepSeries*> known;
  for (const uint32_t thread : leads) {
    const StepSeries* series = profile.steps_of(profile.threads[thread].process);
    if (series == nullptr || !known.insert(series).second) continue;
    // Their numbers may not mean the same.
    if (!ranks.empty() && series->basis != ranks[0].series->basis) return {};
    ranks.push_back({thread, series});
  }
  return ranks;
}

bool waits_much(const Selection& selection, const StackFacts& facts,
                const std::vector<uint32_t>& leads) {
  uint64_t wall_ns = 0;
  uint64_t wait_ns = 0;
  selection.for_each_entry([&](const Entry& entry) {
    const StackFact fact = facts.of(entry.stack);
    if (fact.has(tag::kGpuCollective)) wait_ns += entry.weights.gpu_ns;
    if (entry.part == StepPart::kOutside || !std::ranges::binary_search(leads, entry.thread))
      return;
    wall_ns += entry.weights.wall_ns;
    if (fact.phase == Phase::kCommunication) wait_ns += entry.weights.wall_ns;
  });
  return ratio(wait_ns, wall_ns) > kLeastShare / 2;
}

// Reads what each rank did in each of the steps that all have.
class StepTable {
 public:
  StepTable(const Profile& known, const std::vector<Rank>& ranks) : known_(known), ranks_(ranks) {
    uint64_t first = 0;
    uint64_t last = ~0ULL;
    for (const Rank& rank : ranks) {
      const Pace pace = rank.series->pace(rank.series->steady.within({known.from_ns, known.to_ns}));
      if (pace.count == 0) return;
      first = std::max(first, pace.first);
      last = std::min(last, pace.last);
    }
    if (first > last) return;
    first_ = first;
    count = last - first + 1;
    stride_ = count * ranks.size() / kMostCells + 1;
    std::vector<std::string> paths;
    for (const recording::Summary& summary : known.recordings) {
      if (std::ranges::count(paths, summary.input.path) == 0) paths.push_back(summary.input.path);
    }
    stream_profile(profile, paths,
                   {.from_ns = known.from_ns,
                    .to_ns = known.to_ns,
                    .steps = known.steps,
                    .most_nodes = known.stacks.size()},
                   [this](uint64_t time_ns, const Entry& entry) { add(time_ns, entry); });
  }

  uint64_t count = 0;
  Profile profile;
  std::map<uint64_t, Row> rows;  // By step.

 private:
  // A file may have grown since, and then has other indexes.
  size_t rank_of(uint32_t thread) {
    const auto [entry, added] = rank_of_thread_.try_emplace(thread, 0);
    if (!added) return entry->second;
    const StepSeries* series = profile.steps_of(profile.threads[thread].process);
    const auto found = std::ranges::find_if(ranks_, [&](const Rank& rank) {
      return rank.series == series &&
             known_.threads[rank.thread].tid == profile.threads[thread].tid;
    });
    return rank_of_thread_[thread] = found - ranks_.begin();
  }

  // Every so many would fall in with the ranks' turns.
  [[nodiscard]] bool is_compared(uint64_t step) const {
    return step - first_ < count && (step * 0x9e3779b97f4a7c15ULL >> 32) % stride_ == 0;
  }

  void add(uint64_t time_ns, const Entry& entry) {
    if (entry.weights.wall_ns == 0 || entry.part == StepPart::kEvaluation) return;
    const size_t rank = rank_of(entry.thread);
    if (rank == ranks_.size()) return;
    const StepSeries& series = *ranks_[rank].series;
    const StackFact fact = facts_.of(entry.stack);
    // A wait is recorded at its end, and anything else at its instant.
    const TimeSpan span{
        time_ns - std::min(time_ns, std::max<uint64_t>(entry.weights.blocked_ns, 1)), time_ns};
    for (size_t run = series.run_at(span.from_ns + 1);
         run < series.runs.size() && series.start_of(run) < span.to_ns; ++run) {
      if (series.runs[run].count != 1 || !is_compared(series.runs[run].first)) continue;
      const uint64_t ns =
          entry.weights.blocked_ns != 0
              ? span.within({series.start_of(run), series.runs[run].end_ns}).length_ns()
              : entry.weights.wall_ns;
      Cell& cell = rows.try_emplace(series.runs[run].first, ranks_.size()).first->second[rank];
      cell.wall_ns += ns;
      if (is_waiting(fact)) {
        cell.wait_ns += ns;
      } else if (entry.weights.runnable_ns != 0) {
        cell.queued_ns += ns;
      } else if (fact.users_stack != 0) {
        const uint32_t frame = profile.stacks[fact.users_stack].frame;
        const auto line =
            std::ranges::find(cell.lines, frame, &std::pair<uint32_t, uint64_t>::first);
        (line != cell.lines.end() ? *line : cell.lines.emplace_back(frame, 0)).second += ns;
      }
    }
  }

  const Profile& known_;
  const std::vector<Rank>& ranks_;
  StackFacts facts_{profile};
  IntMap<size_t> rank_of_thread_;
  uint64_t first_ = 0;
  uint64_t stride_ = 1;
};

uint64_t upper_median(std::vector<uint64_t> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

std::optional<uint32_t> find_same_frame(const Profile& profile, const Profile& other,
                                        uint32_t frame) {
  const Function& wanted = other.function_of(frame);
  for (uint32_t index = 0; index < profile.frames.size(); ++index) {
    const Function& function = profile.function_of(index);
    if (profile.frames[index].line == other.frames[frame].line && function.name == wanted.name &&
        function.file == wanted.file) {
      return index;
    }
  }
  return std::nullopt;
}

}  // namespace

uint64_t Lateness::lost_ns() const {
  uint64_t ns = 0;
  for (const auto& [thread, rank] : by_thread) ns += rank.lost_ns;
  return ns;
}

double Lateness::last_share(uint32_t thread) const {
  const auto rank = by_thread.find(thread);
  return rank != by_thread.end() ? ratio(rank->second.last_steps, steps) : 0;
}

bool Lateness::ranks_take_turns(const std::optional<Straggler>& straggler) const {
  constexpr uint64_t kLeastOtherSteps = 3;
  constexpr double kMostShareOfOne = 0.75;
  // Its delay may be too short to be beyond doubt in any one step.
  if (straggler && last_share(straggler->thread) > kMostShareOfOne) return false;
  uint64_t late_steps = 0;
  Rank worst;
  for (const auto& [thread, rank] : by_thread) {
    late_steps += rank.late_steps;
    if (rank.lost_ns > worst.lost_ns) worst = rank;
  }
  return late_steps - worst.late_steps >= kLeastOtherSteps &&
         ratio(lost_ns(), wall_ns) >= kLeastShare &&
         ratio(worst.lost_ns, lost_ns()) <= kMostShareOfOne;
}

std::optional<Lateness> measure_lateness(const Selection& selection, const StackFacts& facts,
                                         const std::vector<uint32_t>& leads) {
  const Profile& profile = selection.profile();
  const std::vector<Rank> ranks = find_ranks(profile, leads);
  if (ranks.size() < 2 || !waits_much(selection, facts, leads)) return std::nullopt;
  const StepTable table(profile, ranks);

  // Each of two ranks' waits may be off by a sampling period.
  const uint64_t doubt_ns = 2 * sampling_period_ns(profile);
  Lateness lateness;
  std::vector<uint64_t> common_waits_ns;
  std::map<uint32_t, double> excess_by_line;
  for (const auto& [step, row] : table.rows) {
    if (std::ranges::count(row, 0U, &Cell::wall_ns) != 0) continue;
    const auto last = std::ranges::min_element(row, {}, &Cell::wait_ns);
    std::vector<uint64_t> waits_ns;
    std::vector<uint64_t> walls_ns;
    for (const Cell& cell : row) {
      waits_ns.push_back(cell.wait_ns);
      walls_ns.push_back(cell.wall_ns);
    }
    ++lateness.steps;
    lateness.wall_ns += upper_median(walls_ns);
    lateness.common_wait_ns += last->wait_ns;
    common_waits_ns.push_back(last->wait_ns);
    if (std::ranges::count(waits_ns, last->wait_ns) == std::ssize(row)) continue;
    Lateness::Rank& rank = lateness.by_thread[ranks[last - row.begin()].thread];
    ++rank.last_steps;
    // A crowded machine delays now one rank and now another, which has a finding of its own.
    const uint64_t gap_ns = upper_median(waits_ns) - last->wait_ns;
    const uint64_t lost_ns = gap_ns - std::min(gap_ns, last->queued_ns);
    if (lost_ns <= std::max(doubt_ns, last->wait_ns / 2)) continue;
    ++rank.late_steps;
    rank.lost_ns += lost_ns;
    for (const Cell& cell : row) {
      const double weight = &cell == &*last ? 1 : -ratio(1, row.size() - 1);
      for (const auto& [frame, ns] : cell.lines)
        excess_by_line[frame] += weight * static_cast<double>(ns);
    }
  }
  if (lateness.steps == 0) return std::nullopt;

  lateness.median_common_wait_ns = upper_median(common_waits_ns);
  const auto scale = [&](uint64_t& ns) {
    ns = static_cast<uint64_t>(static_cast<double>(ns) * ratio(table.count, lateness.steps));
  };
  scale(lateness.wall_ns);
  scale(lateness.common_wait_ns);
  for (auto& [thread, rank] : lateness.by_thread) scale(rank.lost_ns);
  const auto most =
      std::ranges::max_element(excess_by_line, {}, [](const auto& line) { return line.second; });
  if (most != excess_by_line.end() && most->second > 0)
    lateness.frame = find_same_frame(profile, table.profile, most->first);
  return lateness;
}

}  // namespace sprof::report
