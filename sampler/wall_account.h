#pragma once

#include <algorithm>
#include <functional>
#include <memory>

#include "base/clock.h"
#include "recording/stack_tables.h"
#include "sampler/delay_split.h"
#include "sampler/outside/thread_probe.h"
#include "sampler/sleep_costs.h"

namespace sprof::sampler {

inline uint64_t excess(uint64_t value, uint64_t over) { return value - std::min(value, over); }

// The stack of one wait, which is read once however long it lasts.
struct Wait {
  recording::HeldStack stack;
  std::string_view reason;
  bool holds_gil = false;
};

// Splits one thread's life into running, runnable and blocked time. It makes no system call.
//
// Every duration comes from the scheduler's counters: blocked time is what they leave of the time
// on the clock. A look at the thread only chooses the stack that gets it.
class WallAccount {
 public:
  // Between looks at a thread that hardly blocks.
  static constexpr uint64_t kBusyPauseNs = 150 * kNsPerMs;

  // `wait` is null where no stack is known.
  using Emit = std::function<void(recording::SampleKind kind, const Wait* wait, uint64_t ns)>;

  // `base` is the counters' value at `start_ns`. For `sleep_cost_ns`, see SamplingPlan.
  void start(uint64_t start_ns, const SchedulerCounters& base, uint64_t period_ns,
             uint64_t sleep_cost_ns = 0);
  [[nodiscard]] bool started() const { return period_ns_ != 0; }

  // The three things that a look may find. `wait` is null if the stack could not be read.
  void see_same_wait(uint64_t now_ns, const Emit& emit);
  void see_new_wait(uint64_t now_ns, const SchedulerCounters& counters,
                    std::shared_ptr<const Wait> wait, const Emit& emit);
  void see_running(uint64_t now_ns, const SchedulerCounters& counters, const Emit& emit);

  // Accounts for the rest of its life. `running_ns` is the final counter, if known.
  void finish(uint64_t end_ns, std::optional<uint64_t> running_ns, const Emit& emit);

  // The wall weight for a CPU sample: its own, nudged so that the sum follows the counter.
  [[nodiscard]] uint64_t charge_sample(uint64_t cpu_ns);
  void charge_exactly(uint64_t running_ns) { running_charged_ns_ += running_ns; }
  // Time spent preempted, for the stack of a CPU sample; zero until it is worth a record.
  [[nodiscard]] uint64_t take_preempted_ns();

  // Running time that no sample stands for yet.
  [[nodiscard]] int64_t running_owed_ns() const {
    return static_cast<int64_t>(running_ns_ - running_charged_ns_);
  }
  [[nodiscard]] bool in_wait(uint64_t switches) const {
    return is_blocked_ && switches == switches_;
  }
  // Null unless it is blocked, with a stack.
  [[nodiscard]] const Wait* current_wait() const { return wait_.get(); }
  [[nodiscard]] bool is_blocked() const { return is_blocked_; }
  [[nodiscard]] bool is_in_long_wait() const { return is_blocked_ && pause_ns() > look_period_ns_; }
  [[nodiscard]] DelaySplit& delays() { return delays_; }
  // The least time between looks from now on. It starts as the period.
  void set_look_period(uint64_t ns) { look_period_ns_ = ns; }
  // How long the next look can be put off.
  [[nodiscard]] uint64_t pause_ns() const;

 private:
  // Returns the blocked time so far, as the counters have it.
  uint64_t advance(uint64_t now_ns, const SchedulerCounters& counters);
  uint64_t settle(uint64_t blocked_ns);
  void end_wait(const Emit& emit);
  void flush(const Emit& emit);
  [[nodiscard]] bool missed_waits_were_short() const {
    return unplaced_ns_ <= unplaced_switches_ * look_period_ns_ / 2;
  }
  uint64_t take_unplaced_ns();
  void place_missed_waits(const Emit& emit);
  void emit_wait(const Wait* wait, uint64_t blocked_ns, const Emit& emit);

  uint64_t period_ns_ = 0;
  uint64_t look_period_ns_ = 0;
  uint64_t start_ns_ = 0;
  SchedulerCounters base_;
  uint64_t seen_ns_ = 0;
  uint64_t flushed_ns_ = 0;
  uint64_t switches_ = 0;
  double blocked_share_ = 0;  // Of recent time.
  uint64_t watchful_until_ns_ = 0;

  uint64_t running_ns_ = 0;
  uint64_t running_charged_ns_ = 0;
  int64_t correction_ns_ = 0;
  bool sampled_since_look_ = false;
  SleepCosts sleep_costs_;
  uint64_t sleep_costs_ns_ = 0;  // Counted as charged, and kept for the next short wait.

  uint64_t runnable_ns_ = 0;
  uint64_t preempted_ns_ = 0;  // Not yet emitted, as the next.
  uint64_t waking_ns_ = 0;
  DelaySplit delays_;

  uint64_t blocked_ns_ = 0;
  uint64_t last_estimate_ns_ = 0;
  uint64_t lowest_estimate_ns_ = ~0ULL;
  uint64_t unplaced_ns_ = 0;        // Blocked in waits that no look caught.
  uint64_t unplaced_switches_ = 0;  // An upper bound on the number of those.

  bool is_blocked_ = false;
  std::shared_ptr<const Wait> wait_;
  uint64_t wait_seen_ns_ = 0;  // When it was first seen.
  uint64_t wait_owed_ns_ = 0;
  std::shared_ptr<const Wait> short_wait_;  // The last that only one look saw.
  uint64_t short_wait_seen_ns_ = 0;
};

}  // namespace sprof::sampler
