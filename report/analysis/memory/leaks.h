#pragma once

#include "report/analysis/memory/uses.h"

namespace sprof::report {

struct Leak {
  const MemoryTrack* track = nullptr;
  TimeSpan span;  // Over which it was measured.
  uint64_t bytes = 0;
  ByBytes<MemoryLine> lines{};  // What each has added.
};

// Whether what the track never gives back grows all through `span`, or through its second half.
// `turn_ns` is for how long memory may be held in passing, such as a step.
[[nodiscard]] std::optional<Leak> find_leak(const MemoryTrack& track, TimeSpan span,
                                            uint64_t turn_ns);

// A forked worker's copies of its parent's pages, if they came bit by bit. If they came at once, it
// was the parent that wrote to its own.
[[nodiscard]] uint64_t gradually_copied_bytes(const MemoryTrack& track);

}  // namespace sprof::report
