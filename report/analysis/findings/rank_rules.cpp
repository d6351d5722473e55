// Why ranks wait in collectives: for one of them, for each in turn, or for the network.
#include <fmt/format.h>

#include "base/units.h"
#include "report/analysis/findings/rules.h"
#include "report/analysis/lateness.h"
#include "report/analysis/ranks.h"

namespace sprof::report {
namespace {

constexpr const char* kCollectives = "^c10d::|distributed_c10d";

Finding blame_one(const Evidence& evidence, const Straggler& straggler,
                  const std::optional<Lateness>& lateness) {
  const std::string rank = rank_label(evidence.profile(), straggler.thread);
  std::string text = fmt::format("The others wait for {}: they spend {} in collectives, and it {}.",
                                 rank, format_duration(straggler.usual_collective_ns),
                                 format_duration(straggler.collective_ns));
  if (lateness) {
    text += fmt::format(" It is last in {:.0f}% of the steps.",
                        100 * lateness->last_share(straggler.thread));
  }
  if (straggler.frame) {
    text += fmt::format(" It takes {} longer than they on this line.",
                        format_duration(straggler.line_excess_ns));
  }
  return evidence.at(
      straggler.frame,
      {"straggler", straggler.usual_collective_ns - straggler.collective_ns, text,
       fmt::format("even out the work, or move what only {0} does off the step. If the work is "
                   "equal, check that host. See --by-line --metric wall --{0}.",
                   rank),
       kCollectives});
}

Finding blame_turns(const Evidence& evidence, const Lateness& lateness) {
  constexpr size_t kMostNamed = 4;
  std::vector<std::pair<uint32_t, Lateness::Rank>> ranks(lateness.by_thread.begin(),
                                                         lateness.by_thread.end());
  std::ranges::stable_sort(ranks, std::greater(),
                           [](const auto& each) { return each.second.last_steps; });
  std::vector<std::string> shares;
  for (const auto& [thread, rank] : ranks) {
    if (shares.size() == kMostNamed) break;
    shares.push_back(fmt::format("{} in {:.0f}%", rank_label(evidence.profile(), thread),
                                 100 * lateness.last_share(thread)));
  }
  if (ranks.size() > kMostNamed) shares.push_back(count_of(ranks.size() - kMostNamed, "other"));
  return evidence.at(
      lateness.frame,
      {"uneven-ranks", lateness.lost_ns(),
       fmt::format("The ranks are late in turn, and each step waits for its slowest: {} in all. "
                   "Last were {} of the steps.{}",
                   format_duration(lateness.lost_ns()), fmt::join(shares, ", "),
                   lateness.frame ? " Whichever is last loses most on this line." : ""),
       "no one rank or host is to blame. Give the ranks batches of like cost in each step, as by "
       "grouping samples by length, and have them all do periodic work in the same step.",
       kCollectives});
}

MaybeFinding blame_network(const Evidence& evidence, const Lateness& lateness) {
  // In shorter waits, samples cannot tell whether some rank was late. NCCL has its own finding.
  if (lateness.median_common_wait_ns < 2 * sampling_period_ns(evidence.profile()) ||
      !evidence.matters(lateness.common_wait_ns, 0.25) || evidence.gpu_busy_share()) {
    return std::nullopt;
  }
  const Amount waits = evidence.of_steady_lead([](const Entry& entry, const StackFact& fact) {
    return fact.phase == Phase::kCommunication ? entry.weights.wall_ns : 0;
  });
  const uint64_t ns = std::min(lateness.common_wait_ns, waits.ns);
  if (!evidence.matters(ns, 0.25)) return std::nullopt;
  return evidence.at(
      waits.top_line(),
      {"slow-collectives", ns,
       fmt::format("Even the last rank to arrive spends {} of a step in collectives, {} in all. So "
                   "the exchange itself is slow, or waits for a rank that is not in this report.",
                   format_duration(lateness.median_common_wait_ns), evidence.describe(ns)),
       "exchange less or less often: accumulate gradients under no_sync(), or compress them with a "
       "DDP communication hook. Check that the ranks use the fastest network interface.",
       kCollectives});
}

}  // namespace

MaybeFinding find_slow_rank(const Evidence& evidence) {
  if (evidence.leads.size() < 2) return std::nullopt;
  const Selection steady = evidence.steady_selection();
  const std::optional<Lateness> lateness = measure_lateness(steady, evidence.facts, evidence.leads);
  const std::optional<Straggler> straggler = find_straggler(steady, evidence.facts, evidence.leads);
  if (lateness && lateness->ranks_take_turns(straggler) && evidence.matters(lateness->lost_ns(), 0))
    return blame_turns(evidence, *lateness);
  if (straggler) return blame_one(evidence, *straggler, lateness);
  return lateness ? blame_network(evidence, *lateness) : std::nullopt;
}

}  // namespace sprof::report
