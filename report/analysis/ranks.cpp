#include "report/analysis/ranks.h"

#include <algorithm>
#include <cmath>

namespace sprof::report {
namespace {

// Hosts may have recorded more or fewer of the steps, so all are scaled to the shortest.
std::vector<RankTime> measure_in_steps(const Selection& selection, const StackFacts& facts,
                                       const std::vector<uint32_t>& leads) {
  const Selection in_steps = selection.narrowed(Metric::kWall, [](const Entry& entry) {
    return entry.part != StepPart::kOutside || entry.weights.gpu_ns != 0;
  });
  std::vector<RankTime> ranks = measure_ranks(in_steps, facts, leads);
  const uint64_t shortest_ns = std::ranges::min_element(ranks, {}, &RankTime::wall_ns)->wall_ns;
  if (shortest_ns == 0) return measure_ranks(selection, facts, leads);
  for (RankTime& rank : ranks) {
    const auto scale = [factor = ratio(shortest_ns, rank.wall_ns)](uint64_t& ns) {
      ns = static_cast<uint64_t>(static_cast<double>(ns) * factor);
    };
    scale(rank.wall_ns);
    scale(rank.collective_ns);
    for (auto& [frame, ns] : rank.compute_by_line) scale(ns);
  }
  return ranks;
}

}  // namespace

std::vector<RankTime> measure_ranks(const Selection& selection, const StackFacts& facts,
                                    const std::vector<uint32_t>& leads) {
  const Profile& profile = selection.profile();
  std::map<uint32_t, RankTime> ranks;
  for (const uint32_t thread : leads) ranks[thread].thread = thread;
  std::map<uint32_t, uint64_t> on_gpu_ns;  // By process.
  selection.for_each_entry([&](const Entry& entry) {
    const StackFact fact = facts.of(entry.stack);
    if (fact.has(tag::kGpuCollective))
      on_gpu_ns[profile.threads[entry.thread].process] += entry.weights.gpu_ns;
    const auto rank = ranks.find(entry.thread);
    // Each rank pays for these once, however long it runs.
    if (rank == ranks.end() || fact.phase == Phase::kImport || fact.phase == Phase::kCompiling ||
        fact.phase == Phase::kShutdown || fact.has(tag::kJoiningGroup))
      return;
    rank->second.wall_ns += entry.weights.wall_ns;
    if (fact.phase == Phase::kCommunication) {
      rank->second.collective_ns += entry.weights.wall_ns;
    } else if (fact.users_stack != 0) {
      rank->second.compute_by_line[profile.stacks[fact.users_stack].frame] += entry.weights.wall_ns;
    }
  });
  std::vector<RankTime> list;
  for (auto& [thread, rank] : ranks) {
    // NCCL waits on the GPU, while the host runs on.
    rank.collective_ns = std::min(
        rank.wall_ns, std::max(rank.collective_ns, on_gpu_ns[profile.threads[thread].process]));
    list.push_back(std::move(rank));
  }
  return list;
}

std::optional<Straggler> find_straggler(const Selection& selection, const StackFacts& facts,
                                        const std::vector<uint32_t>& leads) {
  constexpr double kLeastShare = 0.1;
  constexpr double kLeastStandardErrors = 4;
  if (leads.size() < 2) return std::nullopt;
  const Profile& profile = selection.profile();
  const std::vector<RankTime> ranks = measure_in_steps(selection, facts, leads);
  std::vector<const RankTime*> order;
  order.reserve(ranks.size());
  for (const RankTime& rank : ranks) order.push_back(&rank);
  std::ranges::stable_sort(order, {}, &RankTime::collective_ns);
  const RankTime& slowest = *order.front();
  Straggler straggler{slowest.thread, slowest.collective_ns,
                      order[(order.size() + 1) / 2]->collective_ns, std::nullopt};
  const auto gap_ns = static_cast<double>(straggler.usual_collective_ns - slowest.collective_ns);
  const double error_ns =
      std::sqrt(static_cast<double>(straggler.usual_collective_ns + slowest.collective_ns) *
                static_cast<double>(sampling_period_ns(profile)));
  // Where every rank waits long, the network is slow and no one rank is.
  if (gap_ns <= kLeastShare * static_cast<double>(slowest.wall_ns) ||
      gap_ns < kLeastStandardErrors * error_ns ||
      gap_ns < static_cast<double>(slowest.collective_ns) / 2) {
    return std::nullopt;
  }
  for (const auto& [frame, own_ns] : slowest.compute_by_line) {
    uint64_t others_ns = 0;
    for (const RankTime& rank : ranks) {
      const auto same = rank.compute_by_line.find(frame);
      if (&rank != &slowest && same != rank.compute_by_line.end()) others_ns += same->second;
    }
    const uint64_t excess_ns = own_ns - std::min(own_ns, others_ns / (ranks.size() - 1));
    if (excess_ns <= straggler.line_excess_ns) continue;
    straggler.line_excess_ns = excess_ns;
    straggler.frame = frame;
  }
  return straggler;
}

std::string rank_label(const Profile& profile, uint32_t thread) {
  const recording::Process& process = profile.processes[profile.threads[thread].process];
  return process.rank.empty() ? "pid " + std::to_string(process.pid) : "rank " + process.rank;
}

}  // namespace sprof::report
