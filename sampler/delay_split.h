#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

namespace sprof::sampler {

// The scheduler's count of time spent waiting for a CPU does not say whether the thread had been
// preempted or had just woken. This tells them apart: stretches without a preemption show what a
// wake-up costs, and the others are charged that for each of theirs.
class DelaySplit {
 public:
  // Only for a thread that both blocks and queues a good deal is the count worth reading.
  [[nodiscard]] bool needs_preemptions() const {
    return blocked_share_ > kNoticeableShare && delay_share_ > kNoticeableShare;
  }

  // Before each look; nothing if the count was not read.
  void note_preemptions(std::optional<uint64_t> total) {
    const std::optional<uint64_t> before = std::exchange(total_, total);
    is_known_ = before && total;
    if (is_known_) unserved_ += *total - std::min(*total, *before);
  }

  // Returns the part of `delay_ns` that followed wake-ups. `arrivals` is how often the thread got
  // a CPU in that stretch.
  uint64_t waking_part(uint64_t elapsed_ns, uint64_t delay_ns, uint64_t arrivals,
                       double blocked_share) {
    const auto delay = static_cast<double>(delay_ns);
    const double kept = kMemoryNs / (kMemoryNs + static_cast<double>(elapsed_ns));
    blocked_share_ = std::clamp(blocked_share, 0.0, 1.0);
    delay_share_ = (delay_share_ + delay / kMemoryNs) * kept;
    if (arrivals == 0 && delay_ns == 0) return 0;

    // A preemption's delay is counted when the thread gets its CPU back, perhaps a look later.
    const uint64_t preemptions = std::min(std::exchange(unserved_, 0), arrivals);
    const bool follows_preemption = std::exchange(was_preempted_, preemptions != 0);
    if (is_known_ && preemptions == 0 && !follows_preemption) {
      wake_delay_ns_ = wake_delay_ns_ * kept + delay;
      wakes_ = wakes_ * kept + static_cast<double>(arrivals);
      return delay_ns;
    }
    // With nothing to go by: a thread that is mostly blocked has mostly just woken.
    if (!is_known_ || wakes_ < kLeastWakes) return static_cast<uint64_t>(delay * blocked_share_);
    const double due_ns = wake_delay_ns_ / wakes_ * static_cast<double>(arrivals - preemptions);
    // Delays are uneven, so what this stretch cannot pay is left for the next.
    owed_ns_ = owed_ns_ * kept + due_ns;
    const double paid_ns = std::min(owed_ns_, delay);
    owed_ns_ -= paid_ns;
    return static_cast<uint64_t>(paid_ns);
  }

 private:
  static constexpr double kMemoryNs = 1e9;
  static constexpr double kNoticeableShare = 0.02;
  static constexpr double kLeastWakes = 8;

  std::optional<uint64_t> total_;
  bool is_known_ = false;
  bool was_preempted_ = false;
  uint64_t unserved_ = 0;
  double blocked_share_ = 0;
  double delay_share_ = 0;
  // Fading sums over the stretches without a preemption.
  double wake_delay_ns_ = 0;
  double wakes_ = 0;
  double owed_ns_ = 0;
};

}  // namespace sprof::sampler
