#pragma once

#include <algorithm>
#include <cstdint>

namespace sprof::agent {

// Keeps the samples of a thread on perf events within the CPU time that the kernel gives it. The
// event's clock runs on while a hypervisor has the core, and at high rates an overflow that was due
// in the kernel is often served after it.
class CpuCeiling {
 public:
  void start(uint64_t cpu_ns, uint64_t period_ns, uint64_t tick_ns) noexcept {
    *this = {};
    checked_ns_ = charged_ns_ = cpu_ns;
    step_ns_ = std::max(period_ns, tick_ns);
    tick_ns_ = tick_ns;
  }

  // For time that ticks found.
  void charge(uint64_t ns) noexcept {
    charged_ns_ += ns;
    by_ticks_ns_ += ns;
  }

  // False for a sample that is one too many.
  [[nodiscard]] bool admit(uint64_t period_ns) noexcept {
    if (excess_ns_ >= period_ns) {
      excess_ns_ -= period_ns;
      return false;
    }
    charged_ns_ += period_ns;
    return true;
  }

  [[nodiscard]] bool needs_clock() const noexcept { return charged_ns_ >= checked_ns_ + step_ns_; }
  void check(uint64_t cpu_ns) noexcept {
    // Ticks are a random sample, and may be ahead by two standard errors.
    for (; error_ticks_ * error_ticks_ < by_ticks_ns_ / tick_ns_; ++error_ticks_) {
    }
    const uint64_t ceiling_ns = cpu_ns + step_ns_ + 2 * error_ticks_ * tick_ns_;
    excess_ns_ = charged_ns_ - std::min(charged_ns_, ceiling_ns);
    checked_ns_ = charged_ns_;
  }

 private:
  uint64_t step_ns_ = 0;
  uint64_t tick_ns_ = 1;
  uint64_t charged_ns_ = 0;
  uint64_t checked_ns_ = 0;
  uint64_t by_ticks_ns_ = 0;
  uint64_t error_ticks_ = 0;  // The square root of their number.
  uint64_t excess_ns_ = 0;
};

}  // namespace sprof::agent
