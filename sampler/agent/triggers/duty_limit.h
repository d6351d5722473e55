#pragma once

#include <algorithm>
#include <cstdint>

#include "base/clock.h"

namespace sprof::agent {

// Caps the share of a thread's CPU time that the handler takes. At a high rate a deep stack could
// otherwise cost more than the period, and the thread would never get on. Wall time will not do, as
// on a crowded machine the thread may have little of it.
class DutyLimit {
 public:
  void note_cpu_time(uint64_t ns) noexcept { debt_ns_ -= std::min(debt_ns_, ns); }

  void charge(uint64_t handler_ns) noexcept {
    constexpr uint64_t kTimePerHandlerTime = 8;
    // Bounded, so that a burst of counted events cannot silence the thread for long.
    debt_ns_ = std::min(debt_ns_ + kTimePerHandlerTime * handler_ns, 2 * kBurstNs);
  }

  [[nodiscard]] bool allows() const noexcept { return debt_ns_ <= kBurstNs; }

 private:
  // Lets an occasional slow capture pass, such as the one that announces every library.
  static constexpr uint64_t kBurstNs = 200 * kNsPerMs;

  uint64_t debt_ns_ = 0;
};

}  // namespace sprof::agent
