#pragma once

#include <algorithm>
#include <string>
#include <utility>

#include "sampler/outside/awaits.h"
#include "sampler/wall_account.h"

namespace sprof::sampler {

// How much of a wait fell into pauses of its process. Only the time between two looks that both
// found it counts, as a thread may pause or resume right after its own wait.
class PausedShare {
 public:
  PausedShare() = default;
  // Each look gives the time, and the reading of the process's PauseClock.
  PausedShare(uint64_t now_ns, uint64_t clock_ns, bool is_paused)
      : seen_ns_(now_ns), clock_ns_(clock_ns), share_(is_paused ? 1 : 0) {}

  void see_again(uint64_t now_ns, uint64_t clock_ns) {
    span_ns_ += now_ns - std::exchange(seen_ns_, now_ns);
    paused_ns_ += clock_ns - std::exchange(clock_ns_, clock_ns);
  }

  // The paused part of `ns`, which the wait has lasted since the last call.
  [[nodiscard]] uint64_t take_part_of(uint64_t ns) {
    if (span_ns_ != 0) {
      const auto paused_ns = static_cast<int64_t>(std::exchange(paused_ns_, 0));
      share_ = std::clamp(
          static_cast<double>(paused_ns) / static_cast<double>(std::exchange(span_ns_, 0)), 0.0,
          1.0);
    }
    return static_cast<uint64_t>(static_cast<double>(ns) * share_);
  }

 private:
  uint64_t seen_ns_ = 0;
  uint64_t clock_ns_ = 0;
  uint64_t span_ns_ = 0;
  uint64_t paused_ns_ = 0;
  double share_ = 0;
};

// What the recorder knows of a wait beyond its WallAccount's needs. Its accounts hold no other
// kind.
struct ObservedWait : Wait {
  std::string region;
  AwaitShares awaits;
  mutable PausedShare paused;

  static const ObservedWait* from(const Wait* wait) {
    return static_cast<const ObservedWait*>(wait);
  }
};

}  // namespace sprof::sampler
