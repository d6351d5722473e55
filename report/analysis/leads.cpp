#include "report/analysis/leads.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.h"

namespace sprof::report {
namespace {

struct Candidate {
  uint32_t thread = 0;
  uint64_t model_ns = 0;
  uint64_t cpu_ns = 0;
  bool runs_users_code = false;
  bool loads_data = false;
};

// A process that has steps sets the pace, however little of it a sample has seen.
void prefer_stepping(const Profile& profile, std::vector<Candidate>& candidates) {
  const auto lacks_steps = [&](const Candidate& candidate) {
    return profile.steps_of(profile.threads[candidate.thread].process) == nullptr;
  };
  if (!std::ranges::all_of(candidates, lacks_steps)) std::erase_if(candidates, lacks_steps);
}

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
    prefer_stepping(profile, candidates);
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

std::vector<const StepSeries*> find_lead_steps(const Profile& profile,
                                               const std::vector<uint32_t>& leads) {
  std::vector<const StepSeries*> found;
  for (const uint32_t thread : leads) {
    const StepSeries* series = profile.steps_of(profile.threads[thread].process);
    if (series != nullptr && std::ranges::count(found, series) == 0) found.push_back(series);
  }
  std::ranges::stable_sort(found, {}, [](const StepSeries* series) {
    return std::pair(leading_number(series->process.rank), ~series->runs.back().last());
  });
  return found;
}

std::string name_leads(const Profile& profile, const std::vector<uint32_t>& leads) {
  if (leads.size() > 1) return fmt::format("the {} main threads", leads.size());
  if (leads.empty() || profile.threads[leads[0]].main) return "the main thread";
  return "thread " + profile.threads[leads[0]].name;
}

}  // namespace sprof::report
