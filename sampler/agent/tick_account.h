#pragma once

#include <algorithm>
#include <cstdint>

namespace sprof::agent {

// A thread's CPU clocks. `total` and `user` advance only at scheduler ticks; `exact` always does.
struct CpuClocks {
  uint64_t exact = 0;
  uint64_t total = 0;
  uint64_t user = 0;
};

// Decides which scheduler ticks become samples, and their weights. It makes no system call.
//
// A CPU timer fires at a tick, and its signal arrives when the thread next leaves the kernel. The
// tick counts as system time if the user clock stood still since the tick before. So each tick
// that is looked at needs a reading one tick earlier. Where ticks are much more frequent than
// samples, only one in every `stride` is looked at, which takes two signals a stride.
class TickAccount {
 public:
  enum class Scope {
    kAllTime,     // The timer is the only source.
    kSystemTime,  // A perf event covers user time.
  };

  struct Charge {
    uint64_t sample_ns = 0;  // A multiple of the period; zero for no sample.
    bool in_kernel = false;
    uint64_t blocked_ns = 0;  // Passed while the signal was blocked, in code that is now unknown.
  };

  // `phase` in [0, 1) is how far the thread starts into its first period and stride. Drawn at
  // random, it gives a thread that ends early its fair chance of a sample.
  void start(Scope scope, uint64_t period_ns, uint64_t tick_ns, double phase,
             const CpuClocks& now) noexcept {
    constexpr uint64_t kLeastUsefulStride = 4;
    const uint64_t stride = period_ns / tick_ns >= kLeastUsefulStride ? period_ns / tick_ns : 1;
    scope_ = scope;
    period_ns_ = period_ns;
    tick_ns_ = tick_ns;
    stride_ns_ = stride * tick_ns;
    last_ = now;
    charged_until_ns_ = now.exact;
    first_look_ = true;
    const double position = phase * static_cast<double>(stride);
    const auto skipped_ticks = static_cast<uint64_t>(position);
    due_ns_ = now.total + skipped_ticks * tick_ns + tick_ns / 2;
    credit_ns_ = static_cast<uint64_t>((position - static_cast<double>(skipped_ticks)) *
                                       static_cast<double>(period_ns));
  }

  [[nodiscard]] Scope scope() const noexcept { return scope_; }
  [[nodiscard]] bool watches_every_tick() const noexcept { return stride_ns_ == tick_ns_; }

  // How far the tick-based clock should advance before the next signal.
  [[nodiscard]] uint64_t next_signal_ns() const noexcept {
    return is_primed() ? 1 : due_ns_ - tick_ns_ - last_.total;
  }

  [[nodiscard]] Charge on_signal(const CpuClocks& now) noexcept {
    const uint64_t elapsed = now.total - last_.total;
    const uint64_t user = std::min(now.user - last_.user, elapsed);
    const uint64_t system = elapsed - user;
    const bool was_primed = is_primed();
    last_ = now;

    Charge charge;
    // The signal would have cut this much user time short, had it been deliverable.
    if (user > stride_ns_ + 3 * tick_ns_) {
      charge.blocked_ns = scope_ == Scope::kAllTime ? now.exact - charged_until_ns_ : elapsed;
      charged_until_ns_ = now.exact;
      due_ns_ = now.total + stride_ns_ - tick_ns_ / 2;
      return charge;
    }

    uint64_t system_ns = system;
    charge.in_kernel = system != 0 && system >= user;
    if (!watches_every_tick()) {
      if (now.total < due_ns_) return charge;
      const uint64_t looks = 1 + (now.total - due_ns_) / stride_ns_;
      due_ns_ += looks * stride_ns_;
      // Ticks after the one that raised the signal found the thread still in the kernel.
      const uint64_t system_looks = was_primed && user != 0 ? looks - 1 : looks;
      system_ns = system != 0 ? system_looks * stride_ns_ : 0;
      charge.in_kernel = system_ns != 0;
    }

    if (scope_ == Scope::kSystemTime) {
      credit_ns_ += system_ns;
      if (!charge.in_kernel) return charge;
    } else {
      // By the exact clock, as a thread that runs in short bursts can dodge most ticks. The first
      // look counts in full, which makes up for the time after the thread's last one.
      credit_ns_ += std::max(now.exact - charged_until_ns_, first_look_ ? stride_ns_ : 0);
      charged_until_ns_ = now.exact;
      first_look_ = false;
    }
    charge.sample_ns = credit_ns_ - credit_ns_ % period_ns_;
    credit_ns_ %= period_ns_;
    return charge;
  }

 private:
  [[nodiscard]] bool is_primed() const noexcept {
    return watches_every_tick() || due_ns_ <= last_.total + tick_ns_;
  }

  Scope scope_ = Scope::kAllTime;
  uint64_t period_ns_ = 1;
  uint64_t tick_ns_ = 1;
  uint64_t stride_ns_ = 1;
  CpuClocks last_;
  uint64_t due_ns_ = 0;  // Half a tick before the next one to look at, by the tick-based clock.
  uint64_t charged_until_ns_ = 0;
  uint64_t credit_ns_ = 0;
  bool first_look_ = true;
};

}  // namespace sprof::agent
