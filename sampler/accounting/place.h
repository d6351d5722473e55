#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include "recording/stack_tables.h"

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

// Frames that go on from an idle event loop's stack, and how many of its tasks stand there.
struct AwaitShare {
  recording::HeldStack frames;
  uint32_t tasks = 0;
};

using AwaitShares = std::vector<AwaitShare>;

// Where a thread was seen. A ledger pays time to it, and never looks inside.
struct Place {
  recording::HeldStack stack;
  std::string region{};
  recording::SampleKind cpu_kind = recording::SampleKind::kUserCpu;
  std::string_view reason{};  // Empty unless it is a wait.
  bool holds_gil = false;
  bool is_paused = false;  // The stack is that marker alone.
  AwaitShares awaits{};
  mutable PausedShare paused{};
};

using PlacePtr = std::shared_ptr<const Place>;

}  // namespace sprof::sampler
