#pragma once

#include <bitset>
#include <string>

#include "report/facts/stack_facts.h"

namespace sprof::report {

// Keeps the entries of some phases.
class PhaseFilter {
 public:
  // A name may be cut short, and have any case. Throws Error for one that is no phase or, unless
  // `may_be_absent`, that the profile has no time in.
  PhaseFilter(const Profile& profile, const std::vector<std::string>& names, bool may_be_absent);

  [[nodiscard]] bool accepts(const Entry& entry) const {
    return entry.stack < by_stack_.size() &&
           wanted_[static_cast<size_t>(phase_of(by_stack_[entry.stack], entry.part))];
  }

 private:
  std::vector<Phase> by_stack_;
  std::bitset<kPhaseCount> wanted_;
};

}  // namespace sprof::report
