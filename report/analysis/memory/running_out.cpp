// Requests that failed, and processes that were killed.
#include <fmt/format.h>

#include <csignal>

#include "base/clock.h"
#include "base/units.h"
#include "report/analysis/memory/findings.h"
#include "report/naming/naming.h"

namespace sprof::report {
namespace {

using recording::MemoryState;
using Killer = MemoryState::Killer;

struct Case {
  const Profile& profile;
  const StackFacts& facts;
  MemoryUses uses;
  const Finding* leak;

  [[nodiscard]] const recording::Summary& summary_of(const MemorySnapshot& snapshot) const {
    return profile.recordings[profile.recording_of[snapshot.process]];
  }
  [[nodiscard]] bool has_failed(const MemorySnapshot& snapshot) const {
    const auto& ending = summary_of(snapshot).ending;
    return ending && (ending->exit_code != 0 || ending->signal != 0);
  }
  [[nodiscard]] std::optional<uint32_t> users_line(uint32_t stack) const {
    stack = facts.of(stack).users_stack;
    return stack != 0 ? std::optional(profile.stacks[stack].frame) : std::nullopt;
  }
};

Metric metric_of(const MemorySnapshot& snapshot) {
  return snapshot.state.gpu != 0 ? Metric::kGpuMemory : Metric::kMemory;
}

std::string describe_holders(const Case& known, const SnapshotPtr& snapshot) {
  constexpr size_t kMostLines = 3;
  const uint64_t total = snapshot->state.total_bytes();
  if (total == 0) return {};
  std::vector<std::string> lines;
  for (const auto& [frame, bytes] : known.uses.lines_of({snapshot})) {
    if (bytes >= total / 20 && lines.size() < kMostLines)
      lines.push_back(
          fmt::format("{} at {}", format_size(bytes), brief_label(known.profile, frame)));
  }
  return fmt::format(
      " That was {}.{}", known.uses.describe({snapshot}),
      lines.empty() ? "" : fmt::format(" Your lines held {}.", fmt::join(lines, ", ")));
}

std::string advise(const Case& known, const SnapshotPtr& snapshot) {
  using enum MemoryUse;
  const uint64_t total = snapshot->state.total_bytes();
  if (known.leak != nullptr && known.leak->metric == metric_of(*snapshot) &&
      known.leak->bytes >= std::max(total / 4, snapshot->refused_bytes)) {
    return "mend the leak, which is the next finding.";
  }
  if (snapshot->refused_bytes > total) {
    return "this one request is larger than all else. Check its shapes for a mistaken broadcast, "
           "or compute it in chunks or on a smaller batch.";
  }
  std::map<MemoryUse, uint64_t> sums;
  for (const auto& [use, bytes] : known.uses.of({snapshot})) {
    if (use >= kImports && use != kCopied) continue;
    sums[use <= kOptimizerState ? kParameters : use] += bytes;
  }
  switch (sums.empty() ? kOtherResident : sort_by_bytes(sums).front().first) {
    case kActivations:
      return "use a smaller batch and accumulate gradients, checkpoint the layers that hold most "
             "(torch.utils.checkpoint), or use bfloat16. Run inference under torch.no_grad().";
    case kParameters:
      return "the model and its optimizer take most, so a smaller batch will not help much. Use "
             "bfloat16 or an 8-bit optimizer, train fewer parameters, or shard them (FSDP).";
    case kBatches:
      return "lower the batch size, num_workers or prefetch_factor.";
    case kCopied:
      return "keep the dataset in arrays, not in lists of objects, or use fewer workers.";
    case kOtherResident:
      return "little of it came from the job's own allocations. Give the job more memory, or look "
             "for files that it maps and at /dev/shm.";
    default:
      return "free what those lines made once it has been used, build it in pieces, or give it a "
             "smaller dtype.";
  }
}

std::string describe_gpu(const Case& known, const MemorySnapshot& snapshot) {
  const MemoryTrack* track = find_track(known.profile, snapshot.process, snapshot.state.gpu);
  std::string text = "PyTorch had reserved " + format_size(snapshot.state.reserved_bytes);
  if (track != nullptr && track->device_bytes)
    text += " of the device's " + format_size(*track->device_bytes);
  if (track != nullptr && track->others_bytes != 0)
    text += ", other programs " + format_size(track->others_bytes);
  return fmt::format("{}, and tensors took {}.", text, format_size(snapshot.state.total_bytes()));
}

Finding describe_refusal(const Case& known, const SnapshotPtr& refusal) {
  const MemoryState& state = refusal->state;
  const std::string size = format_size(refusal->refused_bytes);
  const uint64_t count = known.profile.memory.refusal_count;
  const auto& ending = known.summary_of(*refusal).ending;
  std::string text = fmt::format(
      "This line asked {} for {} {}, and was refused.",
      state.gpu != 0 ? name_gpu(known.profile, refusal->process, state.gpu) : "the host", size,
      known.uses.describe_time(*refusal));
  if (count > 1) text += fmt::format(" In all, at least {} failed.", count_of(count, "request"));
  if (ending && !ending->unknown && !known.has_failed(*refusal)) text += " The job went on.";
  text += state.gpu != 0
              ? ' ' + describe_gpu(known, *refusal)
              : fmt::format(" The process held {}{}.", format_size(state.total_bytes()),
                            state.limit_bytes != 0
                                ? fmt::format(", with {} left of {}", format_size(state.room_bytes),
                                              describe_limit(state))
                                : "");
  return at_line(
      known.profile, known.users_line(refusal->last_stack),
      {.id = "out-of-memory",
       .evidence = text + describe_holders(known, refusal),
       .advice = advise(known, refusal),
       .focus = {},
       .bytes = refusal->refused_bytes,
       .stake = fmt::format("{} was refused{}", size,
                            state.gpu != 0 ? fmt::format(" on GPU {}", state.gpu - 1) : ""),
       .metric = metric_of(*refusal)});
}

std::optional<Finding> find_fragmentation(const Case& known, const MemorySnapshot& refusal) {
  const MemoryState& state = refusal.state;
  const uint64_t unused =
      state.reserved_bytes - std::min(state.reserved_bytes, state.total_bytes());
  if (unused < std::max(refusal.refused_bytes, state.reserved_bytes / 10) || unused == 0)
    return std::nullopt;
  return at_line(
      known.profile, known.users_line(refusal.last_stack),
      {.id = "fragmentation",
       .evidence = fmt::format(
           "When {} was refused, PyTorch had {} reserved that no tensor used, but in smaller "
           "pieces. It cannot give those back while a tensor lies in the same block.",
           format_size(refusal.refused_bytes), format_size(unused)),
       .advice = "set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True. If shapes vary, pad them "
                 "to a few sizes, or run the largest batch first.",
       .focus = {},
       .bytes = unused,
       .stake = format_size(unused) + " lay unused",
       .metric = Metric::kGpuMemory});
}

// Jobs kill their own helpers too, so without Linux's count only a death that ended the job counts.
bool was_killed(const Case& known, const MemorySnapshot& death) {
  const auto& ending = known.summary_of(death).ending;
  if (!ending || !known.has_failed(death)) return false;
  if (death.state.process == 1) return ending->signal == SIGKILL;
  constexpr uint64_t kLongestAftermathNs = 30 * kNsPerSecond;
  const uint64_t end_ns = known.summary_of(death).statistics.duration_ns;
  return death.state.until_ns + kLongestAftermathNs >= end_ns && death.state.tracked_bytes() != 0 &&
         (death.state.signal == SIGKILL || ending->exit_code == 128 + SIGKILL);
}

Finding describe_death(const Case& known, const SnapshotPtr& death) {
  const MemoryState& state = death->state;
  const recording::Process& process = known.profile.processes[death->process];
  std::string who = state.process == 1 ? "the job" : fmt::format("pid {}", process.pid);
  if (!process.rank.empty()) who += fmt::format(" (rank {})", process.rank);
  const std::string held = format_size(state.total_bytes());
  const std::string when = known.uses.describe_time(*death);
  const bool is_proved = state.killer != Killer::kNone;
  const std::string limit = state.limit_bytes != 0 ? describe_limit(state) : "";
  std::string text = is_proved
                         ? fmt::format("Linux's out-of-memory killer ended {} {}{}. It held {}.",
                                       who, when, limit.empty() ? "" : ", under " + limit, held)
                         : fmt::format(
                               "SIGKILL ended {} {}. Linux counted no kill for memory, so a "
                               "scheduler, a watchdog or a person may have sent it. It held {}{}.",
                               who, when, held,
                               limit.empty() ? ""
                                             : fmt::format(", with {} left of {}",
                                                           format_size(state.room_bytes), limit));
  text += describe_holders(known, death);
  const MemoryMoment& peak = known.profile.memory.chosen[0];
  if (total_bytes(peak) > state.total_bytes() / 2 * 3 && peak.size() > 1)
    text += fmt::format(" At their peak, {} processes held {}: {}.", peak.size(),
                        format_size(total_bytes(peak)), known.uses.describe(peak));
  const ByBytes<uint32_t> lines = known.uses.lines_of({death});
  return at_line(
      known.profile, lines.empty() ? std::nullopt : std::optional(lines.front().first),
      {.id = "out-of-memory",
       .evidence = text,
       .advice = (is_proved ? "" : "if it was killed for its memory: ") + advise(known, death),
       .focus = {},
       .bytes = state.total_bytes(),
       .stake = fmt::format("{} was killed{}, holding {}", who,
                            is_proved ? " by Linux" : ", cause unknown", held)});
}

}  // namespace

std::vector<Finding> find_running_out(const Profile& profile, const StackFacts& facts,
                                      const Finding* leak, bool has_hung) {
  const MemoryProfile& memory = profile.memory;
  if (memory.deaths.empty() && memory.refusals.empty()) return {};
  const Case known{profile, facts, MemoryUses(profile, facts), leak};
  const auto proved = std::ranges::find_if(
      memory.deaths, [](const SnapshotPtr& death) { return death->state.killer != Killer::kNone; });
  if (proved != memory.deaths.end()) return {describe_death(known, *proved)};
  if (!memory.refusals.empty()) {
    const SnapshotPtr& refusal = known.has_failed(*memory.refusals.back())
                                     ? memory.refusals.back()
                                     : memory.refusals.front();
    std::vector findings = {describe_refusal(known, refusal)};
    if (const std::optional<Finding> pieces = find_fragmentation(known, *refusal)) {
      findings.front().advice = "there was room, but in pieces: see the next finding.";
      findings.push_back(*pieces);
    }
    return findings;
  }
  MemoryMoment killed = memory.deaths;
  std::erase_if(killed, [&](const SnapshotPtr& death) { return !was_killed(known, *death); });
  if (killed.empty() || has_hung) return {};
  return {describe_death(known, *std::ranges::max_element(killed, {}, [](const SnapshotPtr& each) {
                           return each->state.total_bytes();
                         }))};
}

}  // namespace sprof::report
