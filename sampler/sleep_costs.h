#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

namespace sprof::sampler {

// The kernel charges a thread for going to sleep and waking, with interrupts off or before it runs,
// so no sample falls there. This finds that time: what the samples leave of the thread's running
// time, and no more than its switches can have cost.
class SleepCosts {
 public:
  SleepCosts() = default;
  // `step_ns` is the most by which one sample moves the total.
  SleepCosts(uint64_t cost_ns, uint64_t step_ns)
      : cost_ns_(cost_ns), step_ns_(static_cast<int64_t>(step_ns)) {}

  void note_running(uint64_t running_ns, uint64_t switches) {
    unseen_ns_ += static_cast<int64_t>(running_ns);
    explained_ns_ += switches * cost_ns_;
  }

  // Returns the costs since the last sample. A thread without samples has none, as its time has
  // another row.
  [[nodiscard]] uint64_t take_at_sample(uint64_t sample_ns) {
    // Bounded, so that a stretch of lost samples is soon forgotten.
    constexpr int64_t kStepsRemembered = 16;
    constexpr int64_t kStepsOfLag = 2;
    unseen_ns_ = std::clamp(unseen_ns_ - static_cast<int64_t>(sample_ns),
                            -kStepsRemembered * step_ns_, kStepsRemembered * step_ns_);
    const int64_t taken_ns =
        std::clamp<int64_t>(unseen_ns_ - kStepsOfLag * step_ns_, 0,
                            static_cast<int64_t>(std::exchange(explained_ns_, 0)));
    unseen_ns_ -= taken_ns;
    return static_cast<uint64_t>(taken_ns);
  }

 private:
  uint64_t cost_ns_ = 0;
  int64_t step_ns_ = 0;
  int64_t unseen_ns_ = 0;
  uint64_t explained_ns_ = 0;
};

}  // namespace sprof::sampler
