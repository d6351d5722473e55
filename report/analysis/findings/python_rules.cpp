// Rules about the interpreter.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "report/analysis/findings/rules.h"

namespace sprof::report {

MaybeFinding find_gil_contention(const Evidence& evidence) {
  constexpr double kLeastShare = 0.1;
  std::map<uint32_t, uint64_t> waits;  // By thread.
  std::set<uint32_t> loader_workers;   // Processes.
  const std::vector<Thread>& threads = evidence.profile().threads;
  evidence.selection.for_each_entry([&](const Entry& entry) {
    const StackFact fact = evidence.facts.of(entry.stack);
    if (fact.has(tag::kLoaderWorker)) loader_workers.insert(threads[entry.thread].process);
    if (entry.slice == kSteadySlice && fact.has(tag::kAwaitingGil)) {
      waits[entry.thread] += entry.weights.wall_ns;
    }
  });
  // The thread that sends a worker's batches waits while the next is made, which delays nothing.
  std::erase_if(waits, [&](const auto& wait) {
    return loader_workers.contains(threads[wait.first].process);
  });
  if (waits.empty()) return std::nullopt;
  // A helper's wait holds the job up only if the lead thread is waiting too, as in a join.
  const uint64_t blocked_ns =
      evidence
          .of_steady_lead([](const Entry& entry, const StackFact& /*fact*/) {
            return entry.weights.blocked_ns;
          })
          .ns;
  const auto longest = std::ranges::max_element(waits, {}, [&](const auto& wait) {
    const bool is_lead = std::ranges::binary_search(evidence.leads, wait.first);
    return std::pair(is_lead && evidence.matters(wait.second, kLeastShare), wait.second);
  });
  const uint64_t ns = std::min(longest->second, blocked_ns);
  if (!evidence.matters(ns, kLeastShare)) return std::nullopt;
  const Amount holders = evidence.sum([&](const Entry& entry, const StackFact& /*fact*/) {
    return entry.thread == longest->first ? entry.weights.gil_contention_ns : 0;
  });
  const Thread& thread = threads[longest->first];
  return evidence.at(
      holders.top_line(),
      {"gil-contention", ns,
       fmt::format("{} waited for the GIL for {}, most often while this line held it.",
                   thread.main ? "The main thread" : fmt::format("Thread {}", thread.tid),
                   evidence.describe(longest->second)),
       "run that Python code in another process, or replace it with NumPy or PyTorch calls, which "
       "release the GIL.",
       "waiting for the GIL"});
}

MaybeFinding find_gc(const Evidence& evidence) {
  const Amount amount = evidence.of_steady_lead([](const Entry& entry, const StackFact& fact) {
    const bool is_set_up = fact.phase == Phase::kImport || fact.phase == Phase::kCompiling;
    return fact.has(tag::kCollecting) && !is_set_up ? entry.weights.wall_ns : 0;
  });
  if (!evidence.matters(amount.ns, 0.05)) return std::nullopt;
  return evidence.at(
      amount.top_line(),
      {"gc", amount.ns,
       fmt::format("Garbage collection took {}, most often triggered by this line.",
                   evidence.describe(amount.ns)),
       "call gc.freeze() after set-up and gc.set_threshold(100_000), and gc.collect() rarely if at "
       "all. Keep bulk data in tensors, not in lists of objects.",
       "garbage collection"});
}

}  // namespace sprof::report
