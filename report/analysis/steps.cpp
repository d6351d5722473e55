#include "report/analysis/steps.h"

#include "report/analysis/evidence.h"

namespace sprof::report {
namespace {

using Basis = SteadyState::Basis;

bool chooses_a_part(const Filters& filters, uint64_t from_ns) {
  return from_ns != 0 || !filters.focus.empty() || !filters.regions.empty();
}

}  // namespace

std::vector<uint64_t> cuts_around(const SteadyState& steady) {
  return {steady.from_ns, steady.basis == Basis::kWholeRun ? ~0ULL : steady.to_ns};
}

void mark_steps(Profile& profile, const SteadyState& steady, const Filters& filters,
                Metric metric) {
  const bool is_given = filters.per != 0;
  if (chooses_a_part(filters, profile.from_ns) || steady.basis == Basis::kWholeRun ||
      (!is_given && steady.basis != Basis::kFirstStep)) {
    return;
  }
  profile.steps_span = {steady.from_ns, steady.to_ns, kSteadySlice};
  const StackFacts facts(profile);
  for (Entry& entry : profile.entries) {
    // A given count includes the steps that warm up, which come before the steady state.
    if (entry.slice == kSteadySlice || (is_given && facts.of(entry.stack).runs_model())) {
      entry.weights.in_steps_ns = entry.weights.time_of(metric);
    }
  }
}

Profile load_with_steps(const std::vector<std::string>& paths, LoadOptions options,
                        const Filters& filters,
                        const std::function<Metric(const Profile&)>& choose_metric) {
  if (chooses_a_part(filters, options.from_ns)) return load_profile(paths, options);
  SteadyState steady;
  if (filters.per != 0) {
    steady = find_steady_state(paths, options, filters);
  } else {
    Profile whole = load_profile(paths, options);
    const std::optional<SteadyState> counted = span_of_steps(whole, filters);
    if (!counted) return whole;
    steady = *counted;
  }
  options.cuts_ns = cuts_around(steady);
  Profile profile = load_profile(paths, options);
  mark_steps(profile, steady, filters, choose_metric(profile));
  return profile;
}

}  // namespace sprof::report
