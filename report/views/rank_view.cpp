#include <fmt/core.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "report/analysis/lateness.h"
#include "report/analysis/leads.h"
#include "report/analysis/ranks.h"
#include "report/naming/naming.h"
#include "report/views/pytorch_views.h"
#include "report/views/step_view.h"

namespace sprof::report {
namespace {

// For each process, the lead thread that it works for: its own, its parent's, or its rank's.
std::vector<std::optional<uint32_t>> assign_processes(const Profile& profile,
                                                      const std::vector<uint32_t>& leads) {
  std::map<std::pair<uint32_t, uint32_t>, uint32_t> by_pid;
  std::map<std::pair<uint32_t, std::string>, uint32_t> by_rank;
  for (const uint32_t thread : leads) {
    const uint32_t index = profile.threads[thread].process;
    by_pid.try_emplace({profile.recording_of[index], profile.processes[index].pid}, thread);
    by_rank.try_emplace({profile.recording_of[index], profile.processes[index].rank}, thread);
  }
  std::vector<std::optional<uint32_t>> owners(profile.processes.size());
  for (size_t index = 0; index < owners.size(); ++index) {
    const recording::Process& process = profile.processes[index];
    const uint32_t recording = profile.recording_of[index];
    if (const auto rank = by_rank.find({recording, process.rank});
        rank != by_rank.end() && !process.rank.empty()) {
      owners[index] = rank->second;
    }
    for (const uint32_t pid : {process.parent_pid, process.pid}) {
      if (const auto lead = by_pid.find({recording, pid}); lead != by_pid.end())
        owners[index] = lead->second;
    }
  }
  return owners;
}

// Fills in the row's steps, median_s and last_share.
void add_steps(Row& row, const Profile& profile, uint32_t thread,
               const std::optional<Lateness>& lateness) {
  const StepSeries* series = profile.steps_of(profile.threads[thread].process);
  const Pace pace = series != nullptr ? series->pace({profile.from_ns, profile.to_ns}) : Pace{};
  const bool has_steps = pace.count != 0;
  row.values.emplace_back(pace.count);
  row.values.emplace_back(std::monostate());
  if (has_steps) row.values.back().emplace<double>(to_seconds(pace.median_ns));
  row.cells.push_back(has_steps ? format_count(pace.count) : "");
  row.cells.push_back(has_steps ? format_step_time(pace.median_ns) : "");
  if (!lateness) {
    row.values.emplace_back(std::monostate());
    return;
  }
  const double share = lateness->last_share(thread);
  row.values.emplace_back(share);
  row.cells.push_back(fmt::format("{:.0f}%", 100 * share));
}

}  // namespace

Table by_rank(const Selection& selection) {
  const Profile& profile = selection.profile();
  const StackFacts facts(profile);
  const std::vector<uint32_t> leads = find_lead_threads(selection, facts);
  std::vector<RankTime> ranks = measure_ranks(selection, facts, leads);
  std::ranges::stable_sort(ranks, {}, [&](const RankTime& rank) {
    return leading_number(profile.processes[profile.threads[rank.thread].process].rank);
  });
  const std::optional<Lateness> lateness = measure_lateness(selection, facts, leads);
  std::optional<Straggler> straggler = find_straggler(selection, facts, leads);
  const bool take_turns = lateness && lateness->ranks_take_turns(straggler);
  if (take_turns) straggler.reset();
  const auto owners = assign_processes(profile, leads);
  std::map<std::optional<uint32_t>, Weights> weights;
  selection.for_each_entry([&](const Entry& entry) {
    weights[owners[profile.threads[entry.thread].process]] += entry.weights;
  });

  Table table{"by-rank",
              "RANK",
              {"rank", "host", "compute_s", "collective_s", "straggler", "line", "steps",
               "median_s", "last_share"},
              selection.total()};
  table.self_is_total = true;
  table.shows_all_rows = ranks.size() <= 64;
  table.cell_headings = {"COMPUTE", "COLLECTIVES"};
  if (!find_lead_steps(profile, leads).empty())
    table.cell_headings.insert(table.cell_headings.end(), {"STEPS", "MEDIAN"});
  if (lateness) table.cell_headings.emplace_back("LAST IN");
  for (const RankTime& rank : ranks) {
    const uint32_t process = profile.threads[rank.thread].process;
    const std::string& host = profile.recordings[profile.recording_of[process]].session.host;
    const double compute_s = to_seconds(rank.wall_ns - rank.collective_ns);
    const bool straggles = straggler && straggler->thread == rank.thread;
    const bool has_line = straggles && straggler->frame;
    Row& row = table.rows.emplace_back(
        Row{rank_label(profile, rank.thread),
            weights[rank.thread],
            weights[rank.thread],
            {profile.processes[process].rank, host, compute_s, to_seconds(rank.collective_ns),
             straggles, has_line ? frame_label(profile, *straggler->frame) : ""}});
    if (profile.processes[process].rank.empty())
      row.identity = fmt::format("process {}", table.rows.size());
    row.cells = {fmt::format("{:.2f}s", compute_s),
                 fmt::format("{:.2f}s", to_seconds(rank.collective_ns))};
    add_steps(row, profile, rank.thread, lateness);
    row.cells.resize(table.cell_headings.size());
    if (profile.recordings.size() > 1) row.remark = host;
    if (straggles) row.below = {"the straggler: the others wait for it"};
    if (has_line) {
      row.below.push_back(fmt::format("{} more than they in {}",
                                      format_duration(straggler->line_excess_ns),
                                      brief_label(profile, *straggler->frame)));
    }
  }
  if (take_turns) table.rows.back().below = {"no one straggler: the ranks are late in turn"};
  // Among many, the straggler must not be cut off.
  if (!table.shows_all_rows) {
    std::stable_partition(table.rows.begin(), table.rows.end(),
                          [](const Row& row) { return !row.below.empty(); });
  }
  if (const Weights& rest = weights[std::nullopt]; rest.counts_for(selection.metric())) {
    table.rows.push_back(
        {"[no rank]",
         rest,
         rest,
         {"", "", 0.0, 0.0, false, "", uint64_t{0}, std::monostate(), std::monostate()}});
  }
  return table;
}

}  // namespace sprof::report
