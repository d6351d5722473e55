#pragma once

#include <map>

#include "report/facts/stack_facts.h"
#include "report/filters/selection.h"

namespace sprof::report {

// How the lead thread of one rank spent its wall time, less imports, compiling, joining and exit.
struct RankTime {
  uint32_t thread = 0;
  uint64_t wall_ns = 0;
  uint64_t collective_ns = 0;
  std::map<uint32_t, uint64_t> compute_by_line;  // By the user's frame.
};

// The others wait for it in collectives.
struct Straggler {
  uint32_t thread = 0;
  uint64_t collective_ns = 0;
  uint64_t usual_collective_ns = 0;  // The median of the others.
  std::optional<uint32_t> frame;     // The user's line on which it loses most.
  uint64_t line_excess_ns = 0;
};

[[nodiscard]] std::vector<RankTime> measure_ranks(const Selection& selection,
                                                  const StackFacts& facts,
                                                  const std::vector<uint32_t>& leads);
// By the ranks' sums over their steady steps, if all have some. See also Lateness.
[[nodiscard]] std::optional<Straggler> find_straggler(const Selection& selection,
                                                      const StackFacts& facts,
                                                      const std::vector<uint32_t>& leads);

// "rank 3", or "pid 123" for a process whose launcher gave it none.
[[nodiscard]] std::string rank_label(const Profile& profile, uint32_t thread);

}  // namespace sprof::report
