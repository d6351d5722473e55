// Rules about how data reaches the model.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/units.h"
#include "report/findings/rules.h"
#include "report/naming.h"

namespace sprof::report {
namespace {

// The most workers of which each started after the last had ended.
uint64_t count_generations(const Evidence& evidence) {
  std::set<uint32_t> workers;
  for (const Entry& entry : evidence.profile().entries) {
    if (evidence.facts.of(entry.stack).has(tag::kLoaderWorker)) workers.insert(entry.thread);
  }
  std::map<std::pair<uint32_t, uint32_t>, std::vector<const Thread*>> by_parent;
  for (const uint32_t index : workers) {
    const Thread& thread = evidence.profile().threads[index];
    by_parent[{evidence.profile().recording_of[thread.process],
               evidence.profile().processes[thread.process].parent_pid}]
        .push_back(&thread);
  }
  uint64_t most = 0;
  for (auto& [parent, threads] : by_parent) {
    std::ranges::sort(threads, {}, &Thread::last_ns);
    uint64_t count = 0;
    uint64_t ended_ns = 0;
    for (const Thread* thread : threads) {
      if (thread->first_ns < ended_ns) continue;
      ++count;
      ended_ns = thread->last_ns;
    }
    most = std::max(most, count);
  }
  return most;
}

}  // namespace

MaybeFinding find_worker_startup(const Evidence& evidence) {
  const auto time_in = [&](uint16_t tags) {
    return evidence.of_lead([&](const Entry& entry, const StackFact& fact) {
      return (fact.tags & tags) == tags ? entry.weights.wall_ns : 0;
    });
  };
  const Amount all = time_in(tag::kStartingWorkers);
  const Amount spawning = time_in(tag::kStartingWorkers | tag::kPickling);
  const uint64_t generations = count_generations(evidence);
  // The first start cannot be saved.
  const uint64_t ns = generations > 1 ? all.ns - all.ns / generations : 0;
  if (!evidence.matters(ns, 0.05)) return std::nullopt;
  std::string what = fmt::format(
      "DataLoader workers were started {} times over. Starting and stopping them took {}.",
      generations, format_duration(all.ns));
  if (spawning.ns > all.ns / 4) {
    what += fmt::format(
        " {} of that went to pickling the dataset for each worker, and waiting while it imports "
        "and reads it.",
        format_duration(spawning.ns));
  }
  return evidence.at(
      (spawning.ns > all.ns / 4 ? spawning : all).top_line(),
      {"worker-startup", ns, what,
       fmt::format("pass persistent_workers=True to the DataLoader, and create it once.{}",
                   spawning.ns > all.ns / 4
                       ? " Keep the dataset's data in tensors or files, which pickle fast."
                       : ""),
       R"(_MultiProcessingDataLoaderIter\.(__init__|_shutdown_workers))"});
}

MaybeFinding find_dataloader_bound(const Evidence& evidence) {
  const auto is_loading = [](const StackFact& fact) {
    return fact.phase == Phase::kDataLoading && !fact.has(tag::kStartingWorkers);
  };
  const Amount all = evidence.of_steady_lead([&](const Entry& entry, const StackFact& fact) {
    return is_loading(fact) ? entry.weights.wall_ns : 0;
  });
  // While the GPU has work queued, the wait costs nothing.
  const double idle_share = 1 - evidence.gpu_busy_share().value_or(0);
  const uint64_t ns = std::min(
      all.ns, static_cast<uint64_t>(idle_share * static_cast<double>(evidence.steady_ns())));
  if (!evidence.matters(ns, 0.2)) return std::nullopt;
  const Amount in_process = evidence.of_steady_lead([&](const Entry& entry, const StackFact& fact) {
    return fact.has(tag::kLoadingInProcess) ? entry.weights.wall_ns : 0;
  });
  const bool has_workers = in_process.ns < all.ns / 2;
  std::string what = fmt::format(
      "The loop spent {} {}.", evidence.describe(all.ns),
      has_workers ? "waiting for the DataLoader's workers" : "loading batches by itself");
  // A forked worker's stack starts with that of the line that started it.
  const Amount in_workers = evidence.sum([&](const Entry& entry, const StackFact& fact) {
    return evidence.facts.of(fact.users_stack).has(tag::kLoaderWorker) ? entry.weights.wall_ns : 0;
  });
  if (const auto line = in_workers.top_line(); line && has_workers) {
    what += fmt::format(" Their slowest line is {}.", brief_label(evidence.profile(), *line));
  }
  return evidence.at(
      all.top_line(),
      {"dataloader-bound", ns, what,
       has_workers ? "raise num_workers if there are idle cores, or make each sample cheaper: "
                     "decode and preprocess once, ahead of training."
                   : "give the DataLoader num_workers, such as 4, with persistent_workers=True, or "
                     "preprocess the data once, ahead of training.",
       "torch/utils/data/"});
}

}  // namespace sprof::report
