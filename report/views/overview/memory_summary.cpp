#include "report/views/overview/memory_summary.h"

#include <fmt/core.h>

#include "base/units.h"

namespace sprof::report {
namespace {

MemorySummary outline(const MemoryUses& uses, MemoryMoment moment) {
  MemorySummary summary{std::move(moment)};
  summary.step = uses.step_of(largest_of(summary.moment));
  summary.phase = uses.phase_of(largest_of(summary.moment));
  for (const auto& [use, bytes] : uses.of(summary.moment))
    summary.uses.emplace_back(name_of(use), bytes);
  for (const SnapshotPtr& snapshot : summary.moment) {
    const Metric metric = snapshot->state.gpu != 0 ? Metric::kGpuMemory : Metric::kMemory;
    for (const HeldBytes& held : snapshot->held)
      summary.entries.emplace_back(entry_of(held, metric), uses.use_of(held, snapshot->process));
  }
  summary.uses_text = uses.describe(summary.moment);
  return summary;
}

MemorySummary summarize_host(const Profile& profile, const MemoryUses& uses, bool is_peak) {
  MemorySummary summary = outline(uses, profile.memory.chosen[0]);
  for (const MemoryTrack& track : profile.memory.tracks) {
    if (track.gpu == 0)
      summary.most_tensor_bytes = std::max(summary.most_tensor_bytes, track.most_tensor_bytes);
  }
  const MemorySnapshot& largest = largest_of(summary.moment);
  summary.text = fmt::format(
      "Memory {} {}{} {}", is_peak ? "peaked at" : "was", format_size(total_bytes(summary.moment)),
      summary.moment.size() > 1 ? fmt::format(" in {} processes,", summary.moment.size()) : "",
      uses.describe_time(largest));
  if (largest.state.limit_bytes != 0) {
    summary.limit_bytes = largest.state.limit_bytes;
    summary.room_bytes = largest.state.room_bytes;
    summary.text += fmt::format(", with {} left of {}", format_size(largest.state.room_bytes),
                                describe_limit(largest.state));
  }
  return summary;
}

MemorySummary summarize_gpu(const Profile& profile, const MemoryUses& uses,
                            const MemoryTrack& track, const SnapshotPtr& snapshot, bool is_peak) {
  MemorySummary summary = outline(uses, {snapshot});
  const recording::MemoryState& state = snapshot->state;
  summary.gpu = &track;
  summary.most_tensor_bytes = track.most_tensor_bytes;
  summary.limit_bytes = track.device_bytes;
  summary.room_bytes = room_on_gpu(track, state.total_bytes());
  summary.text = fmt::format("Tensors on {} {} {} {}, of {} reserved",
                             name_gpu(profile, track.process, track.gpu),
                             is_peak ? "peaked at" : "took", format_size(state.total_bytes()),
                             uses.describe_time(*snapshot), format_size(state.reserved_bytes));
  if (summary.room_bytes) {
    summary.text += fmt::format(", with {} left of {}", format_size(*summary.room_bytes),
                                format_size(track.device_bytes.value_or(0)));
  }
  const ByBytes<std::string> beyond = {
      {"reserved by PyTorch, and unused",
       state.reserved_bytes - std::min(state.reserved_bytes, state.total_bytes())},
      {"outside PyTorch: the context, NCCL", track.outside_bytes.value_or(0)},
      {"other programs", track.others_bytes}};
  std::ranges::copy_if(beyond, std::back_inserter(summary.uses),
                       [](const auto& row) { return row.second != 0; });
  return summary;
}

}  // namespace

std::vector<MemorySummary> summarize_memory(const Profile& profile, const StackFacts& facts,
                                            bool is_peak) {
  const MemoryUses uses(profile, facts);
  std::vector<MemorySummary> summaries;
  for (const MemoryTrack& track : profile.memory.tracks) {
    if (is_peak && track.peak)
      summaries.push_back(summarize_gpu(profile, uses, track, track.peak, true));
  }
  for (const SnapshotPtr& snapshot : is_peak ? MemoryMoment() : profile.memory.chosen[1]) {
    if (const MemoryTrack* track = find_track(profile, snapshot->process, snapshot->state.gpu))
      summaries.push_back(summarize_gpu(profile, uses, *track, snapshot, false));
  }
  std::ranges::stable_sort(summaries, std::greater(),
                           [](const MemorySummary& each) { return total_bytes(each.moment); });
  if (!profile.memory.chosen[0].empty())
    summaries.insert(summaries.begin(), summarize_host(profile, uses, is_peak));
  return summaries;
}

Table tabulate_uses(const MemorySummary& summary, const Selection& selection) {
  const Metric metric = summary.gpu != nullptr ? Metric::kGpuMemory : Metric::kMemory;
  Table table{"memory-uses",
              summary.gpu != nullptr ? fmt::format("USE ON GPU {}", summary.gpu->gpu - 1) : "USE"};
  table.own_metric = metric;
  table.self_is_total = table.shows_all_rows = true;
  std::map<std::string, uint64_t> chosen;
  bool is_whole = true;
  for (const auto& [entry, use] : summary.entries) {
    const bool is_chosen = selection.accepts(entry);
    if (is_chosen) chosen[std::string(name_of(use))] += entry.weights.of(metric);
    is_whole = is_whole && is_chosen;
  }
  for (const auto& [name, bytes] : is_whole ? summary.uses : sort_by_bytes(chosen)) {
    Weights weights;
    weights.*row_of(metric).amount = bytes;
    table.total += weights;
    table.rows.push_back({name, weights, weights});
  }
  return table;
}

}  // namespace sprof::report
