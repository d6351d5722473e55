// Which rank comes last to the collectives of each step. Steps are matched by their numbers, so it
// does not matter when each recording began, or what its host's clock said.
#pragma once

#include "report/analysis/ranks.h"

namespace sprof::report {

// Of a long run only some steps are compared, and the times are scaled up to all.
struct Lateness {
  struct Rank {
    uint64_t last_steps = 0;  // In which it waited least.
    uint64_t late_steps = 0;  // Those in which the difference is beyond doubt.
    uint64_t lost_ns = 0;     // For how long another rank then typically waited for it.
  };

  uint64_t steps = 0;
  uint64_t wall_ns = 0;
  uint64_t common_wait_ns = 0;         // For how long even the last to come waited.
  uint64_t median_common_wait_ns = 0;  // In one step.
  std::map<uint32_t, Rank> by_thread{};
  std::optional<uint32_t> frame{};  // The user's line on which whoever is last loses most.

  [[nodiscard]] uint64_t lost_ns() const;
  // The share of the steps in which that thread's rank waited least.
  [[nodiscard]] double last_share(uint32_t thread) const;
  // Whether much is lost, and not to one rank. `straggler` is the one that their sums point to.
  [[nodiscard]] bool ranks_take_turns(const std::optional<Straggler>& straggler) const;
};

// Reads the recordings again. Nothing unless several of `leads` have steady steps in common, and
// wait in them for long enough to matter.
[[nodiscard]] std::optional<Lateness> measure_lateness(const Selection& selection,
                                                       const StackFacts& facts,
                                                       const std::vector<uint32_t>& leads);

}  // namespace sprof::report
