#include "report/filters/phase_filter.h"

#include <fmt/ranges.h>

#include <cctype>

#include "base/error.h"

namespace sprof::report {
namespace {

// So that data-loading, data_loading and "Data loading" are one.
std::string letters_of(std::string_view name) {
  std::string letters;
  for (const unsigned char letter : name) {
    if (letter != ' ' && letter != '-' && letter != '_')
      letters += static_cast<char>(std::tolower(letter));
  }
  return letters;
}

std::optional<size_t> find_phase(std::string_view name) {
  std::string wanted = letters_of(name);
  if (wanted.size() >= 3 && std::string_view("validation").starts_with(wanted)) wanted = "eval";
  std::optional<size_t> found;
  for (size_t phase = 0; phase < kPhaseCount; ++phase) {
    if (!letters_of(name_of(static_cast<Phase>(phase))).starts_with(wanted)) continue;
    if (found) return std::nullopt;
    found = phase;
  }
  return found;
}

}  // namespace

PhaseFilter::PhaseFilter(const Profile& profile, const std::vector<std::string>& names,
                         bool may_be_absent) {
  const StackFacts facts(profile);
  for (uint32_t stack = 0; stack < profile.stacks.size(); ++stack)
    by_stack_.push_back(facts.of(stack).phase);
  std::bitset<kPhaseCount> present;
  for (const Entry& entry : profile.entries)
    present.set(static_cast<size_t>(facts.phase_of(entry)));

  for (const std::string& name : names) {
    const std::optional<size_t> phase = find_phase(name);
    if (phase && (may_be_absent || present[*phase] || present.none())) {
      wanted_.set(*phase);
      continue;
    }
    std::vector<std::string_view> choices;
    for (size_t each = 0; each < kPhaseCount; ++each) {
      if (present[each] || present.none()) choices.push_back(name_of(static_cast<Phase>(each)));
    }
    throw Error("--phase '{}' {}. Choose from: {}.", name,
                phase ? "has no time here" : "names no one phase", fmt::join(choices, ", "));
  }
}

}  // namespace sprof::report
