#include "report/analysis/hangs/hang.h"

#include <fmt/core.h>

#include "base/text.h"
#include "recording/markers.h"
#include "report/analysis/hangs/stand.h"
#include "report/naming/naming.h"

namespace sprof::report {
namespace {

using Kind = Stand::Kind;

// Ranks that all wait for one another need only stand for kShortestStandNs.
constexpr uint64_t kLeastPatienceNs = 5 * kNsPerSecond;
constexpr uint64_t kPatienceInSteps = 5;
constexpr uint64_t kPatienceInSlowSteps = 3;
// A checkpoint can hang too.
constexpr uint64_t kPatienceWithLongWorkNs = 1800 * kNsPerSecond;

bool ended_well(const recording::Summary& summary) {
  const std::optional<recording::Ending>& ending = summary.ending;
  return ending && !ending->unknown && ending->exit_code == 0 && ending->signal == 0;
}

bool has_ended_well(const Profile& profile) {
  return std::ranges::all_of(profile.recordings, ended_well);
}

std::optional<uint64_t> last_completed(const StepSeries& series) {
  const uint64_t last = series.runs.back().last();
  // The other bases mark a step's start.
  if (series.basis <= StepBasis::kOptimizer) return last;
  return last != 0 ? std::optional(last - 1) : std::nullopt;
}

// Those of the latest process of each rank, as a launcher may have restarted it. A recording that
// was stopped before the others had come to their last step says nothing of the hang.
std::vector<Stand> find_stands(const StallLog& log, SourceText& source) {
  const std::vector<StepSeries>& all = log.profile.steps->series;
  uint64_t furthest = 0;
  std::map<std::pair<uint32_t, std::string>, const StepSeries*> latest;
  for (const StepSeries& series : all) {
    furthest = std::max(furthest, series.runs.back().last());
    const StepSeries*& known = latest[{series.recording, series.process.rank}];
    if (known == nullptr || known->last_mark_ns < series.last_mark_ns) known = &series;
  }
  std::vector<Stand> stands;
  for (const StepSeries& series : all) {
    if (series.recording >= log.profile.recordings.size()) continue;
    const auto& ending = log.profile.recordings[series.recording].ending;
    const std::optional<Stand> stand = find_stand(log, series, source);
    if (!stand) continue;
    const bool is_past =
        stand->kind == Kind::kGone &&
        (series.process.rank.empty() || latest[{series.recording, series.process.rank}] != &series);
    const bool was_cut_short = (!ending || ending->unknown) && stand->kind == Kind::kMovesOn &&
                               !series.process.rank.empty() &&
                               log.profile.recordings[series.recording].statistics.duration_ns <
                                   log.last_marks_ns[series.recording] + kShortestStandNs &&
                               series.runs.back().last() + 1 < furthest;
    if (!is_past && !was_cut_short) stands.push_back(*stand);
  }
  return stands;
}

uint64_t longest_step_ns(const StepSeries& series) {
  uint64_t longest_ns = 0;
  for (size_t run = series.run_at(series.steady.from_ns); run < series.runs.size(); ++run)
    longest_ns = std::max(longest_ns, series.runs[run].end_ns - series.start_of(run));
  return longest_ns;
}

bool has_outlasted_patience(const Stand& stand, bool all_wait) {
  const StepSeries& series = *stand.series;
  const StepRun& first = series.runs.front();
  // Of a single step, nothing may be known but when it ended.
  const bool has_pace = all_wait || std::ranges::any_of(series.runs, &StepRun::is_whole);
  // The first step shows how long the workers take over a batch that they have not made ahead.
  const uint64_t slow_step_ns = std::max(stand.was_slow_here ? longest_step_ns(series) : 0,
                                         stand.awaits_batch ? first.wall_ns : 0);
  return stand.held_ns >=
         std::max({all_wait ? kShortestStandNs : kLeastPatienceNs,
                   kPatienceInSteps * (has_pace ? series.pace().median_ns : first.end_ns),
                   kPatienceInSlowSteps * slow_step_ns,
                   stand.does_long_work ? kPatienceWithLongWorkNs : 0});
}

// With NCCL, a collective that never ends holds up the next wait for the GPU.
bool waits_for_ranks(const Stand& stand) {
  return stand.in_collective ||
         (stand.awaits_gpu && stand.in_loop && !stand.series->process.rank.empty());
}

std::string state_of(const Profile& profile, const Stand& stand) {
  if (stand.kind == Kind::kGone) return "exited";
  if (stand.kind == Kind::kStopped) return "stopped by a signal";
  if (stand.in_collective)
    return stand.is_blocked ? "blocked in a collective" : "spinning in a collective";
  if (stand.awaits_gpu) return "waiting for the GPU";
  if (!stand.is_blocked) return "running";
  const std::string_view leaf = leaf_marker(profile, stand.stack);
  return leaf.size() > 2 ? fmt::format("blocked ({})", leaf.substr(1, leaf.size() - 2)) : "blocked";
}

void describe_stack(HangGroup& group, const StallLog& log, const Stand& stand, SourceText& source) {
  const Profile& profile = log.profile;
  std::optional<uint32_t> users;
  for (const uint32_t frame : own_python_frames(profile, stand.stack)) {
    const Function& function = profile.function_of(frame);
    group.stack.push_back(
        {frame_label(profile, frame), brief_label(profile, frame), function.is_users});
    if (function.is_users) {
      users = frame;
      group.call.clear();
    } else if (group.call.empty() && !function.name.ends_with("wrapper")) {
      group.call = function.name;
    }
  }
  if (const uint32_t line = log.facts.of(stand.workers_stack).users_stack)
    group.worker = brief_label(profile, profile.stacks[line].frame);
  if (!users) return;
  const uint32_t line = profile.frames[*users].line;
  group.where = frame_label(profile, *users);
  group.brief_where = fmt::format("{}:{}", brief_file(profile.function_of(*users)), line);
  group.source = source.line(source_file(profile, *users), line);
}

// Ranks that were started in different ways have different library frames, and those that run are
// at any line of their loop.
std::string identify(const HangGroup& group, const Stand& stand) {
  std::string key = group.state + '\n' + group.call + '\n' + group.worker;
  const bool spins = !stand.is_blocked && !stand.in_collective && !stand.awaits_gpu;
  for (const HangGroup::Line& line : group.stack) {
    const bool is_last = &line == &group.stack.back();
    if (!line.is_users && (spins || !is_last)) continue;
    key += '\n' + line.brief_label.substr(
                      0, spins && is_last ? line.brief_label.rfind(':') : std::string::npos);
  }
  return key;
}

// Returns the recording of the first.
uint32_t add_groups(Hang& hang, const StallLog& log, const std::vector<Stand>& stands,
                    SourceText& source) {
  std::map<std::string, std::pair<HangGroup, const Stand*>> groups;
  for (const Stand& stand : stands) {
    HangGroup own{.state = state_of(log.profile, stand)};
    if (stand.kind == Kind::kStands) describe_stack(own, log, stand, source);
    const StepSeries& series = *stand.series;
    const std::string key = identify(own, stand);
    groups.try_emplace(key, std::move(own), &stand)
        .first->second.first.members.push_back(
            {series.process.rank, series.process.pid,
             log.profile.recordings[series.recording].session.host, last_completed(series)});
  }
  std::vector<std::pair<HangGroup, const Stand*>> sorted;
  for (auto& [key, each] : groups) {
    std::ranges::stable_sort(each.first.members, {}, [](const HangGroup::Member& member) {
      return leading_number(member.rank);
    });
    sorted.push_back(std::move(each));
  }
  // Whoever does not wait is waited for. Of those who do, the few are, or who left the usual path.
  std::ranges::stable_sort(sorted, {}, [&](const auto& each) {
    const auto& [group, stand] = each;
    const bool awaits_lock = leaf_marker(log.profile, stand->stack) == recording::wait::kLock;
    return std::tuple(waits_for_ranks(*stand), group.members.size(), stand->kind == Kind::kGone,
                      awaits_lock && !waits_for_ranks(*stand), stand->is_usual_place,
                      leading_number(group.members[0].rank));
  });
  for (auto& [group, stand] : sorted) hang.groups.push_back(std::move(group));
  return sorted.front().second->series->recording;
}

}  // namespace

bool may_hang(const Profile& profile) {
  if (!profile.steps) return false;
  const std::vector<uint64_t> last_marks_ns =
      find_last_marks(*profile.steps, profile.recordings.size());
  bool has_stalled = false;
  for (size_t index = 0; index < profile.recordings.size(); ++index) {
    has_stalled |= last_marks_ns[index] != 0 &&
                   last_marks_ns[index] + kShortestStandNs <=
                       std::min(profile.to_ns, profile.recordings[index].statistics.duration_ns);
  }
  if (!has_stalled || !has_ended_well(profile)) return has_stalled;
  // It may have caught a collective's time-out.
  const StackFacts facts(profile);
  std::map<uint32_t, uint64_t> waits_ns;
  for (const Entry& entry : profile.entries) {
    const StackFact fact = facts.of(entry.stack);
    if (entry.part == StepPart::kOutside && fact.phase == Phase::kCommunication &&
        fact.python_stack != 0) {
      waits_ns[entry.thread] += entry.weights.wall_ns;
    }
  }
  return std::ranges::count_if(
             waits_ns, [](const auto& each) { return each.second >= kShortestStandNs; }) > 1;
}

std::optional<Hang> find_hang(const std::vector<std::string>& paths, const LoadOptions& options) {
  if (options.steps->series.empty()) return std::nullopt;
  return judge_stall(StallLog(recording::find_inputs(paths), options));
}

std::optional<Hang> judge_stall(const StallLog& log) {
  SourceText source(log.profile);
  std::vector<Stand> stands = find_stands(log, source);
  std::vector<Stand> standing;
  std::ranges::copy_if(stands, std::back_inserter(standing),
                       [](const Stand& stand) { return stand.kind == Kind::kStands; });
  if (standing.empty()) return std::nullopt;

  Hang hang{.median_step_ns = standing[0].series->pace().median_ns,
            .all_wait = std::ranges::all_of(standing, waits_for_ranks)};
  for (const Stand& stand : standing) {
    if (!has_outlasted_patience(stand, hang.all_wait)) return std::nullopt;
    const uint32_t recording = stand.series->recording;
    TimeSpan& span =
        hang.by_recording.try_emplace(recording, TimeSpan{log.last_marks_ns[recording], 0})
            .first->second;
    span.to_ns = std::max(span.to_ns, stand.span.to_ns);
    const auto& ending = log.profile.recordings[recording].ending;
    hang.goes_on |= !stand.has_ended && (!ending || ending->unknown);
    hang.has_collective |= waits_for_ranks(stand);
  }
  for (const Stand& stand : stands) {
    // One that worked on until the others stopped waiting was not stuck, and nor were they.
    const auto hung = hang.by_recording.find(stand.series->recording);
    const bool was_awaited = stand.kind == Kind::kGone && hung != hang.by_recording.end() &&
                             stand.span.to_ns + kShortestStandNs > hung->second.to_ns;
    if (stand.kind == Kind::kMovesOn || was_awaited) return std::nullopt;
    hang.after_step = std::max(hang.after_step, last_completed(*stand.series));
    hang.has_first_rank |= leading_number(stand.series->process.rank) == 0;
  }
  const bool is_in_loop = std::ranges::any_of(standing, &Stand::in_loop);
  if (!is_in_loop && !hang.all_wait && !std::ranges::all_of(standing, [](const Stand& stand) {
        return stand.has_nobody_to_wait_for || stand.in_collective;
      })) {
    return std::nullopt;
  }

  const auto first = hang.by_recording.find(add_groups(hang, log, stands, source));
  const bool is_deadlock =
      hang.all_wait && is_in_loop && standing.size() == stands.size() && hang.groups.size() > 1;
  if (has_ended_well(log.profile) && !is_deadlock) return std::nullopt;
  const TimeSpan span =
      (first != hang.by_recording.end() ? first : hang.by_recording.begin())->second;
  hang.since_ns = span.from_ns;
  hang.length_ns = span.length_ns();
  return hang;
}

}  // namespace sprof::report
