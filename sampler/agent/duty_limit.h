#pragma once

#include <algorithm>
#include <cstdint>

#include "base/clock.h"

namespace sprof::agent {

// Caps the share of a thread's time that capturing takes. At a high rate a deep stack could
// otherwise cost more than the period, and the thread would never get on.
class DutyLimit {
 public:
  [[nodiscard]] bool allows(uint64_t now_ns) const noexcept {
    // Lets an occasional slow capture pass, such as the one that announces every library.
    constexpr uint64_t kBurstNs = 200 * kNsPerMs;
    return paid_until_ns_ <= now_ns + kBurstNs;
  }

  void charge(uint64_t start_ns, uint64_t end_ns) noexcept {
    // No capture takes longer, unless the thread was preempted.
    constexpr uint64_t kLongestCaptureNs = 5 * kNsPerMs;
    constexpr uint64_t kTimePerCaptureTime = 8;
    paid_until_ns_ = std::max(paid_until_ns_, start_ns) +
                     kTimePerCaptureTime * std::min(end_ns - start_ns, kLongestCaptureNs);
  }

 private:
  uint64_t paid_until_ns_ = 0;
};

}  // namespace sprof::agent
