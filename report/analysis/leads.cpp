#include "report/analysis/leads.h"

#include <algorithm>
#include <map>

namespace sprof::report {
namespace {

struct Candidate {
  uint32_t thread = 0;
  uint64_t model_ns = 0;
  uint64_t cpu_ns = 0;
  bool runs_users_code = false;
  bool loads_data = false;
};

std::vector<uint32_t> choose_in_rank(const Profile& profile, std::vector<Candidate>& candidates,
                                     uint64_t period_ns) {
  std::vector<uint32_t> chosen;
  // A script that spawns its ranks itself has several.
  const uint64_t most_ns = std::ranges::max(candidates, {}, &Candidate::model_ns).model_ns;
  for (const Candidate& candidate : candidates) {
    if (most_ns > 3 * period_ns && candidate.model_ns > most_ns / 3)
      chosen.push_back(candidate.thread);
  }
  if (!chosen.empty()) return chosen;
  const auto precedence = [&](const Candidate& candidate) {
    const Thread& thread = profile.threads[candidate.thread];
    const bool is_script = thread.main && candidate.runs_users_code && !candidate.loads_data;
    return std::pair(!is_script, is_script ? thread.first_ns : ~candidate.cpu_ns);
  };
  return {std::ranges::min(candidates, {}, precedence).thread};
}

}  // namespace

std::vector<uint32_t> find_lead_threads(const Selection& selection, const StackFacts& facts) {
  const Profile& profile = selection.profile();
  std::map<uint32_t, Candidate> threads;
  selection.for_each_entry([&](const Entry& entry) {
    const StackFact fact = facts.of(entry.stack);
    Candidate& candidate = threads.try_emplace(entry.thread, Candidate{entry.thread}).first->second;
    candidate.cpu_ns += entry.weights.cpu_ns;
    if (fact.has(tag::kParallelWorker) || fact.python_stack == 0) return;
    if (fact.runs_model()) candidate.model_ns += entry.weights.wall_ns;
    candidate.runs_users_code |= fact.users_stack != 0;
    candidate.loads_data |= fact.has(tag::kLoaderWorker);
  });

  const auto rank_of = [&](uint32_t thread) -> const std::string& {
    return profile.processes[profile.threads[thread].process].rank;
  };
  const bool has_ranks =
      std::ranges::any_of(threads, [&](const auto& each) { return !rank_of(each.first).empty(); });
  std::map<std::pair<uint32_t, std::string>, std::vector<Candidate>> ranks;
  for (const auto& [thread, candidate] : threads) {
    if (has_ranks && rank_of(thread).empty()) continue;
    ranks[{profile.recording_of[profile.threads[thread].process], rank_of(thread)}].push_back(
        candidate);
  }
  std::vector<uint32_t> leads;
  for (auto& [rank, candidates] : ranks) {
    for (const uint32_t thread : choose_in_rank(profile, candidates, sampling_period_ns(profile))) {
      leads.push_back(thread);
    }
  }
  // Under srun, torchrun has a rank of its own.
  const auto is_launcher = [&](uint32_t thread) {
    return !threads[thread].runs_users_code && threads[thread].model_ns == 0;
  };
  if (!std::ranges::all_of(leads, is_launcher)) std::erase_if(leads, is_launcher);
  std::ranges::sort(leads);
  return leads;
}

}  // namespace sprof::report
