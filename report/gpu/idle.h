// Why the GPUs had nothing to do.
#pragma once

#include "report/pytorch/stack_facts.h"
#include "report/selection.h"
#include "report/table.h"

namespace sprof::report {

enum class IdleCause : uint8_t {
  kLoaderWait,
  kLoading,
  kWait,
  kTransfer,
  kAfterRead,
  kAfterSync,
  kLaunching,
  kHostWork,
  kUnknown,
};

struct IdleShare {
  std::optional<uint32_t> line;  // The frame of the user's, or else of any Python code.
  Phase phase = Phase::kUnknown;
  IdleCause cause = IdleCause::kUnknown;
  uint64_t ns = 0;
};

// The idle time of the devices that were used, in one slice or in all, largest first. Without
// filters the shares add up to it exactly.
[[nodiscard]] std::vector<IdleShare> divide_idle_time(const Selection& selection,
                                                      const StackFacts& facts,
                                                      std::optional<uint32_t> slice);

[[nodiscard]] Table tabulate_idle_time(const Profile& profile, std::span<const IdleShare> shares,
                                       std::optional<uint32_t> slice);
// Of the whole selection.
[[nodiscard]] Table gpu_idle(const Selection& selection);

// Such as "29% while train.py:52 waits for the loader, 9% in Python between launches". The
// percentages are of `wall_ns`. Empty if no cause is known.
[[nodiscard]] std::string summarize_idle_time(const Profile& profile,
                                              std::span<const IdleShare> shares, uint64_t wall_ns);

}  // namespace sprof::report
