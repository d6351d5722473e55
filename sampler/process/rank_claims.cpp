#include "sampler/process/rank_claims.h"

namespace sprof::sampler {

void RankClaims::begin_program(std::string variable) {
  *this = {};
  at_start_ = variable_ = std::move(variable);
}

void RankClaims::see_variable(std::string variable) {
  if (variable == variable_) return;
  variable_ = std::move(variable);
  ++changes_;
}

std::string RankClaims::rank() const {
  if (has_joined_group()) return in_group_;
  if (has_launched_) return {};
  if (changes_ == 0 && !inherited_.empty()) return inherited_;
  // A launcher sets the variable anew for each of its children.
  return changes_ > 1 ? at_start_ : variable_;
}

void RankClaims::relate(const std::map<int, Relative>& family) {
  for (const auto& [pid, relative] : family) {
    RankClaims& own = *relative.claims;
    auto elder = family.find(relative.parent_pid);
    // A pid that was used again can make a cycle.
    for (size_t left = family.size(); left != 0 && elder != family.end(); --left) {
      RankClaims& elders = *elder->second.claims;
      if (elders.has_joined_group()) {
        if (own.at_start_.empty() || own.at_start_ == elders.variable_ ||
            own.at_start_ == elders.at_start_) {
          own.inherited_ = elders.in_group_;
        }
        break;
      }
      elders.has_launched_ |= own.has_joined_group();
      elder = family.find(elder->second.parent_pid);
    }
  }
}

}  // namespace sprof::sampler
