#include "report/analysis/memory/findings.h"

#include <fmt/format.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/units.h"
#include "report/naming/naming.h"

namespace sprof::report {
namespace {

using recording::MemoryPool;

// The innermost of the user's lines under which most of it was allocated.
std::optional<uint32_t> common_line(const Evidence& evidence, const Leak& leak) {
  constexpr double kMost = 0.7;
  const Profile& profile = evidence.profile();
  const auto frames_of = [&](uint32_t stack) {
    std::vector<uint32_t> frames;
    for (; stack != 0; stack = evidence.facts.of(profile.stacks[stack].parent).users_stack) {
      if (std::ranges::count(frames, profile.stacks[stack].frame) == 0)
        frames.push_back(profile.stacks[stack].frame);
    }
    return frames;
  };
  std::map<uint32_t, uint64_t> under;
  uint64_t total = 0;
  std::vector<uint32_t> largest;
  for (const auto& [line, bytes] : leak.lines) {
    total += bytes;
    for (const uint32_t frame : frames_of(line.first)) under[frame] += bytes;
    if (largest.empty()) largest = frames_of(line.first);
  }
  if (largest.empty()) return std::nullopt;
  const auto common = std::ranges::find_if(
      largest, [&](uint32_t frame) { return ratio(under[frame], total) >= kMost; });
  return common != largest.end() ? *common : largest.front();
}

// Such as ", most of all at model.py:10 (2 GiB)", unless that is the finding's own line.
std::string describe_other_lines(const Profile& profile, const Leak& leak,
                                 std::optional<uint32_t> own) {
  constexpr size_t kMostLines = 3;
  std::map<uint32_t, uint64_t> sums;
  for (const auto& [line, bytes] : leak.lines) {
    if (line.first != 0) sums[profile.stacks[line.first].frame] += bytes;
  }
  std::vector<std::string> parts;
  for (const auto& [frame, bytes] : sort_by_bytes(sums)) {
    if (frame != own && bytes >= leak.bytes / 10 && parts.size() < kMostLines)
      parts.push_back(fmt::format("{} at {}", format_size(bytes), brief_label(profile, frame)));
  }
  return parts.empty() ? "" : fmt::format(" Of that, {}.", fmt::join(parts, ", "));
}

std::string describe_outlook(const Leak& leak, uint64_t steps) {
  const MemoryTrack& track = *leak.track;
  const recording::MemoryState& last = track.history.back().state;
  std::optional<uint64_t> room = room_on_gpu(track, last.total_bytes());
  if (track.gpu == 0 && last.limit_bytes != 0) room = last.room_bytes;
  if (!room) return {};
  const std::string limit = track.gpu == 0
                                ? describe_limit(last)
                                : "the device's " + format_size(track.device_bytes.value_or(0));
  if (*room < leak.bytes / 10) return fmt::format(" It has all but reached {}.", limit);
  constexpr double kMostNs = 1e18;
  const double times = ratio(*room, leak.bytes);
  const std::string time = format_duration(
      static_cast<uint64_t>(std::min(times * static_cast<double>(leak.span.length_ns()), kMostNs)));
  if (steps == 0) return fmt::format(" At that rate it reaches {} in another {}.", limit, time);
  return fmt::format(
      " At that rate it reaches {} in another {} ({}).", limit,
      count_of(static_cast<uint64_t>(std::min(times * static_cast<double>(steps), kMostNs)),
               "step"),
      time);
}

// What most of it is, and what to do.
std::pair<std::string_view, std::string_view> diagnose(const Evidence& evidence, const Leak& leak) {
  std::map<MemoryPool, uint64_t> pools;
  for (const auto& [line, bytes] : leak.lines) pools[line.second] += bytes;
  const MemoryPool pool = pools.empty() ? MemoryPool::kHeap : sort_by_bytes(pools).front().first;
  uint64_t of_graph = 0;
  uint64_t all = 0;
  for (const SnapshotPtr& snapshot :
       evidence.profile().memory.chosen[leak.track->gpu != 0 ? 1 : 0]) {
    for (const HeldBytes& held : snapshot->held) {
      const StackFact fact = evidence.facts.of(held.stack);
      if (leak.lines.empty() || MemoryLine(fact.users_stack, held.pool) != leak.lines.front().first)
        continue;
      all += held.bytes;
      of_graph += fact.is_inside_model || fact.has(tag::kMakingActivations) ? held.bytes : 0;
    }
  }
  if (pool == MemoryPool::kShared) {
    return {"shared memory",
            "something keeps the loader's batches, or parts of them. Keep a .clone() or .tolist() "
            "of what you need, and let the batch go."};
  }
  const bool is_heap = pool == MemoryPool::kHeap || pool == MemoryPool::kObjects;
  if (2 * of_graph > all) {
    return {is_heap ? "objects made in the forward pass" : "activations",
            "something keeps this line's result, and with it the whole autograd graph. Store "
            "loss.item() or x.detach(), and evaluate under torch.no_grad(). If you gather outputs, "
            "reduce them as you go."};
  }
  if (!is_heap) {
    return {"tensors",
            "something keeps this line's tensors, or views of them. Keep only a number (.item()) "
            "or a .clone() of the part that you need, and give any list or cache a limit."};
  }
  return {
      pool == MemoryPool::kObjects ? "Python objects" : "arrays or objects",
      "find the list, dict or cache that keeps what this line makes. Empty it after each epoch, "
      "give it a limit (deque(maxlen=), lru_cache(maxsize=)), or write its items to a file."};
}

Finding describe_leak(const Evidence& evidence, const Leak& leak) {
  const Profile& profile = evidence.profile();
  const MemoryTrack& track = *leak.track;
  const StepSeries* series = profile.steps_followed_by(track.process);
  const uint64_t steps =
      series != nullptr && series->is_main_loop ? series->count_in(leak.span) : 0;
  const std::string rate = steps != 0
                               ? format_size(leak.bytes / steps) + " a step"
                               : format_size(static_cast<uint64_t>(
                                     ratio(leak.bytes, leak.span.length_ns()) * kNsPerSecond)) +
                                     " a second";
  std::string place = track.gpu != 0 ? " on " + name_gpu(profile, track.process, track.gpu) : "";
  if (track.gpu == 0 && profile.memory.chosen[0].size() > 1)
    place = fmt::format(" in pid {}", profile.processes[track.process].pid);
  const std::optional<uint32_t> line = common_line(evidence, leak);
  const auto [what, advice] = diagnose(evidence, leak);
  return evidence.at(
      line, {.id = "memory-leak",
             .evidence = fmt::format(
                 "Memory{} grew by {} and was never given back: {} of {} in {}, allocated under "
                 "this line.{}{}",
                 place, rate, format_size(leak.bytes), what,
                 steps != 0 ? count_of(steps, "step") : format_duration(leak.span.length_ns()),
                 describe_other_lines(profile, leak, line), describe_outlook(leak, steps)),
             .advice = std::string(advice),
             .focus = {},
             .bytes = leak.bytes,
             .stake = "grows by " + rate,
             .metric = track.gpu != 0 ? Metric::kGpuMemory : Metric::kMemory});
}

// The fastest. Without steps, growth must last until the process ends, or it was only loading.
std::optional<Finding> find_memory_leak(const Evidence& evidence) {
  std::optional<Leak> worst;
  const auto rate_of = [](const Leak& leak) { return ratio(leak.bytes, leak.span.length_ns()); };
  for (const MemoryTrack& track : evidence.profile().memory.tracks) {
    if (track.history.empty()) continue;
    const StepSeries* series = evidence.profile().steps_followed_by(track.process);
    const bool has_steps =
        series != nullptr && series->is_main_loop && series->steady.length_ns() != 0;
    const TimeSpan whole =
        has_steps
            ? series->steady.within(evidence.source.options.span_of(*series))
            : TimeSpan{evidence.steady_from_ns, std::max(evidence.steady_to_ns, track.last_ns)};
    const TimeSpan span = whole.within({track.history.front().state.since_ns, track.last_ns});
    // What a worker gathers in one epoch goes with it.
    if (span.length_ns() < whole.length_ns() / 3 * 2) continue;
    const std::optional<Leak> leak =
        find_leak(track, span, has_steps ? series->pace(span).median_ns : 0);
    if (leak && (!worst || rate_of(*leak) > rate_of(*worst))) worst = leak;
  }
  return worst ? std::optional(describe_leak(evidence, *worst)) : std::nullopt;
}

std::optional<Finding> find_worker_memory(const Evidence& evidence) {
  constexpr uint64_t kLeastBytes = 64 * kMiB;
  const Profile& profile = evidence.profile();
  std::map<uint32_t, const MemoryTrack*> workers;  // By process.
  const MemoryTrack* worst = nullptr;
  for (const MemoryTrack& track : profile.memory.tracks) {
    const uint64_t bytes = gradually_copied_bytes(track);
    if (bytes < kLeastBytes) continue;
    workers[track.process] = &track;
    if (worst == nullptr || bytes > gradually_copied_bytes(*worst)) worst = &track;
  }
  if (worst == nullptr) return std::nullopt;
  uint64_t total = 0;
  uint64_t count = 0;
  for (const auto& [process, track] : workers) {
    const uint64_t middle_ns = (worst->history.front().state.since_ns + worst->last_ns) / 2;
    if (!TimeSpan{track->history.front().state.since_ns, track->last_ns}.has(middle_ns)) continue;
    total += gradually_copied_bytes(*track);
    ++count;
  }
  // Linux copies a page in the fault of the line that touches it.
  const Amount copying = evidence.sum([&](const Entry& entry, const StackFact& fact) {
    if (!workers.contains(profile.threads[entry.thread].process)) return uint64_t{0};
    if (fact.has(tag::kLoaderWorker) && !fact.has(tag::kFetching)) return uint64_t{0};
    return (fact.has(tag::kPageFault) ? entry.weights.system_ns : 0) + entry.weights.cpu_ns / 100;
  });
  return evidence.at(
      copying.top_line(),
      {.id = "worker-memory",
       .evidence = fmt::format("{} came to have {} of their parent's memory a second time, page by "
                               "page and up to {} each. To read a Python object is to write its "
                               "reference count, and Linux then copies its page.",
                               count_of(count, "forked worker"), format_size(total),
                               format_size(gradually_copied_bytes(*worst))),
       .advice =
           "keep the dataset's items in one NumPy array, tensor or Arrow table, not in lists or "
           "dicts of objects; strings fit an array of dtype 'S'. Until then, use fewer workers.",
       .focus = {},
       .bytes = total,
       .stake = "copies " + format_size(total)});
}

}  // namespace

std::vector<Finding> find_memory_troubles(const Evidence& evidence, bool has_hung) {
  const std::optional<Finding> leak = find_memory_leak(evidence);
  const std::optional<Finding> copies = find_worker_memory(evidence);
  std::vector<Finding> findings =
      find_running_out(evidence.profile(), evidence.facts, leak ? &*leak : nullptr, has_hung);
  for (const std::optional<Finding>& finding : {leak, copies}) {
    if (finding) findings.push_back(*finding);
  }
  return findings;
}

}  // namespace sprof::report
