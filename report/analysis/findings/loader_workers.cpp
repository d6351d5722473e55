#include "report/analysis/findings/loader_workers.h"

#include <algorithm>

namespace sprof::report {
namespace {

struct Worker {
  uint64_t first_ns = 0;
  uint64_t ready_ns = 0;
  uint64_t last_ns = 0;
};

// For a stack of a worker's main thread.
bool is_starting(const Evidence& evidence, const StackFact& fact) {
  // The one function of the user's that the loop calls itself is worker_init_fn.
  if (fact.has(tag::kLoaderWorker)) {
    return !fact.has(tag::kFetching) && evidence.facts.of(fact.users_stack).has(tag::kLoaderWorker);
  }
  return !fact.has(tag::kChildProcess) && fact.phase != Phase::kShutdown &&
         fact.phase != Phase::kUnknown;
}

uint64_t count_generations(std::vector<Worker>& workers) {
  std::ranges::sort(workers, {}, &Worker::last_ns);
  uint64_t count = 0;
  uint64_t ended_ns = 0;
  for (const Worker& worker : workers) {
    if (worker.first_ns < ended_ns) continue;
    ++count;
    ended_ns = worker.last_ns;
  }
  return count;
}

// The time in that span during which any of them was starting.
uint64_t time_starting(std::vector<Worker>& workers, uint64_t from_ns, uint64_t to_ns) {
  std::ranges::sort(workers, {}, &Worker::first_ns);
  uint64_t sum_ns = 0;
  for (const Worker& worker : workers) {
    const uint64_t begin_ns = std::max(worker.first_ns, from_ns);
    const uint64_t end_ns = std::min(worker.ready_ns, to_ns);
    if (begin_ns >= end_ns) continue;
    sum_ns += end_ns - begin_ns;
    from_ns = end_ns;
  }
  return sum_ns;
}

}  // namespace

bool is_loading(const StackFact& fact) {
  return fact.phase == Phase::kDataLoading &&
         !fact.has(tag::kStartingWorkers | tag::kStoppingWorkers);
}

LoaderWorkers find_loader_workers(const Evidence& evidence) {
  const Profile& profile = evidence.profile();
  std::map<uint32_t, uint64_t> starting_ns;  // By thread.
  for (const Entry& entry : profile.entries) {
    if (profile.threads[entry.thread].main &&
        evidence.facts.of(entry.stack).has(tag::kLoaderWorker)) {
      starting_ns.try_emplace(entry.thread, 0);
    }
  }
  LoaderWorkers result;
  result.starting = evidence.sum([&](const Entry& entry, const StackFact& fact) -> uint64_t {
    const auto worker = starting_ns.find(entry.thread);
    if (worker == starting_ns.end() || !is_starting(evidence, fact)) return 0;
    worker->second += entry.weights.wall_ns;
    return entry.weights.wall_ns;
  });

  std::map<std::pair<uint32_t, uint32_t>, std::vector<Worker>> by_parent;
  for (const auto& [index, ns] : starting_ns) {
    const Thread& thread = profile.threads[index];
    by_parent[{profile.recording_of[thread.process], profile.processes[thread.process].parent_pid}]
        .push_back({thread.first_ns, thread.first_ns + ns, thread.last_ns});
  }
  uint64_t all_ns = 0;
  uint64_t steady_ns = 0;
  for (auto& [parent, workers] : by_parent) {
    result.generations = std::max(result.generations, count_generations(workers));
    all_ns += time_starting(workers, 0, ~0ULL);
    steady_ns += time_starting(workers, evidence.steady_from_ns, evidence.steady_to_ns);
  }

  // For part of that time the loop was still in the call that starts them.
  const auto awaited = [&](uint64_t sum_ns, bool only_steady) {
    const auto lead_time = [&](auto holds) {
      const Evidence::Weigh weigh = [&](const Entry& entry, const StackFact& fact) {
        return holds(fact) ? entry.weights.wall_ns : 0;
      };
      return (only_steady ? evidence.of_steady_lead(weigh) : evidence.of_lead(weigh)).ns;
    };
    const uint64_t ns = sum_ns / std::max<size_t>(evidence.leads.size(), 1);
    const uint64_t in_call_ns =
        lead_time([](const StackFact& fact) { return fact.has(tag::kStartingWorkers); });
    return std::min(ns - std::min(ns, in_call_ns), lead_time(is_loading));
  };
  result.awaited_ns = awaited(all_ns, false);
  result.steady_awaited_ns = awaited(steady_ns, true);
  return result;
}

}  // namespace sprof::report
