#include "sampler/wall_account.h"

#include <algorithm>
#include <utility>

#include "base/clock.h"

namespace sprof::sampler {
namespace {

using recording::SampleKind;

constexpr uint64_t kFlushIntervalNs = 700 * kNsPerMs;
// For how long a short wait stands for those that were missed.
constexpr uint64_t kShortWaitMemoryNs = 2 * kNsPerSecond;
// A thread that was blocked for this share of its recent time is watched closely for a while.
constexpr double kNoticeableShare = 0.02;
constexpr uint64_t kWatchfulNs = 3 * kNsPerSecond;
constexpr uint64_t kLongestPauseNs = kNsPerSecond;
// The end of a wait is found to within this part of its length.
constexpr uint64_t kLooksPerWaitLength = 32;

}  // namespace

void WallAccount::start(uint64_t start_ns, const SchedulerCounters& base, uint64_t period_ns,
                        uint64_t sleep_cost_ns) {
  *this = {};
  period_ns_ = look_period_ns_ = period_ns;
  start_ns_ = seen_ns_ = flushed_ns_ = start_ns;
  base_ = base;
  sleep_costs_ = {sleep_cost_ns, std::max(period_ns, scheduler_tick_ns())};
  watchful_until_ns_ = start_ns + kWatchfulNs / 4;
}

void WallAccount::see_same_wait(uint64_t now_ns, const Emit& emit) {
  const SchedulerCounters unchanged{base_.running_ns + running_ns_,
                                    base_.runnable_ns + runnable_ns_, switches_};
  wait_owed_ns_ += settle(advance(now_ns, unchanged));
  flush(emit);
}

void WallAccount::see_new_wait(uint64_t now_ns, const SchedulerCounters& counters,
                               std::shared_ptr<const Wait> wait, const Emit& emit) {
  const uint64_t interval_ns = excess(now_ns, seen_ns_);
  const uint64_t blocked_ns = settle(advance(now_ns, counters));
  // The waits at the two ends of the interval share what it can hold.
  const uint64_t claimed_ns = std::min(blocked_ns, interval_ns);
  const uint64_t earlier_ns = is_blocked_ ? claimed_ns / 2 : 0;
  unplaced_ns_ += blocked_ns - claimed_ns;
  wait_owed_ns_ += earlier_ns;
  end_wait(emit);
  is_blocked_ = true;
  wait_ = std::move(wait);
  wait_seen_ns_ = now_ns;
  wait_owed_ns_ = claimed_ns - earlier_ns;
  flush(emit);
}

void WallAccount::see_running(uint64_t now_ns, const SchedulerCounters& counters,
                              const Emit& emit) {
  // The counters lag by the current tick and the current turn in the run queue, so that much only
  // seems blocked. The lowest of many estimates comes closest.
  const uint64_t interval_ns = excess(now_ns, seen_ns_);
  const uint64_t estimate_ns = excess(advance(now_ns, counters), scheduler_tick_ns());
  if (is_blocked_) wait_owed_ns_ += settle(std::min(estimate_ns, blocked_ns_ + interval_ns));
  end_wait(emit);
  lowest_estimate_ns_ = std::min(lowest_estimate_ns_, estimate_ns);
  if (now_ns - flushed_ns_ >= kFlushIntervalNs) unplaced_ns_ += settle(lowest_estimate_ns_);
  flush(emit);
}

void WallAccount::finish(uint64_t end_ns, std::optional<uint64_t> running_ns, const Emit& emit) {
  if (!started()) return;
  if (running_ns) running_ns_ = std::max(running_ns_, excess(*running_ns, base_.running_ns));
  const uint64_t ran_ns = std::max(running_ns_, running_charged_ns_);
  uint64_t rest_ns = excess(end_ns, start_ns_ + ran_ns + runnable_ns_ + blocked_ns_);
  if (is_blocked_ && (running_ns || !sampled_since_look_)) {
    wait_owed_ns_ += std::exchange(rest_ns, 0);
  } else if (running_ns) {
    unplaced_ns_ += std::exchange(rest_ns, 0);
  } else {
    unplaced_ns_ +=
        settle(std::min(excess(last_estimate_ns_, scheduler_tick_ns()), blocked_ns_ + rest_ns));
    rest_ns = excess(end_ns, start_ns_ + ran_ns + runnable_ns_ + blocked_ns_);
  }
  end_wait(emit);
  place_missed_waits(emit);
  emit(SampleKind::kRunnable, nullptr, preempted_ns_ + waking_ns_);
  emit(SampleKind::kUnsampledWall, nullptr,
       ran_ns - running_charged_ns_ + sleep_costs_ns_ + rest_ns);
  *this = {};
}

uint64_t WallAccount::charge_sample(uint64_t cpu_ns) {
  const uint64_t costs_ns = sleep_costs_.take_at_sample(cpu_ns);
  sleep_costs_ns_ += costs_ns;
  running_charged_ns_ += costs_ns;
  const auto limit_ns = static_cast<int64_t>(cpu_ns / 2);
  const int64_t nudge_ns = std::clamp(correction_ns_ / 2, -limit_ns, limit_ns);
  correction_ns_ -= nudge_ns;
  sampled_since_look_ = true;
  running_charged_ns_ += cpu_ns + nudge_ns;
  return cpu_ns + nudge_ns;
}

uint64_t WallAccount::take_preempted_ns() {
  return preempted_ns_ >= period_ns_ / 2 ? std::exchange(preempted_ns_, 0) : 0;
}

uint64_t WallAccount::pause_ns() const {
  if (is_blocked_) {
    return std::clamp((seen_ns_ - wait_seen_ns_) / kLooksPerWaitLength, look_period_ns_,
                      std::max(look_period_ns_, kLongestPauseNs));
  }
  return seen_ns_ < watchful_until_ns_ ? look_period_ns_ : std::max(look_period_ns_, kBusyPauseNs);
}

uint64_t WallAccount::advance(uint64_t now_ns, const SchedulerCounters& counters) {
  constexpr double kMemoryNs = 300e6;
  const uint64_t elapsed_ns = excess(now_ns, seen_ns_);
  const uint64_t runnable_ns =
      std::max(runnable_ns_, excess(counters.runnable_ns, base_.runnable_ns));
  const uint64_t ran_ns = excess(counters.running_ns, base_.running_ns + running_ns_);
  running_ns_ += ran_ns;
  const uint64_t estimate_ns = excess(now_ns, start_ns_ + running_ns_ + runnable_ns);
  // Signed, so that the counters' lag cancels out. It grows while the thread is in the run queue,
  // and is taken back with the next switch.
  const bool may_have_blocked = is_blocked_ || counters.switches != switches_;
  const auto growth_ns =
      may_have_blocked
          ? static_cast<int64_t>(estimate_ns - std::exchange(last_estimate_ns_, estimate_ns))
          : 0;
  blocked_share_ = (blocked_share_ * kMemoryNs + static_cast<double>(growth_ns)) /
                   (kMemoryNs + static_cast<double>(elapsed_ns));

  const uint64_t delay_ns = runnable_ns - std::exchange(runnable_ns_, runnable_ns);
  const uint64_t arrivals = excess(counters.switches, std::max(switches_, base_.switches));
  sleep_costs_.note_running(ran_ns, arrivals);
  const uint64_t waking_ns = delays_.waking_part(elapsed_ns, delay_ns, arrivals, blocked_share_);
  waking_ns_ += waking_ns;
  preempted_ns_ += delay_ns - waking_ns;

  // Up to a period or two of running time is only waiting for its sample.
  const int64_t owed_ns = running_owed_ns();
  correction_ns_ = owed_ns - std::clamp<int64_t>(owed_ns, 0, static_cast<int64_t>(2 * period_ns_));
  seen_ns_ = std::max(seen_ns_, now_ns);
  unplaced_switches_ += arrivals;
  switches_ = counters.switches;
  if (blocked_share_ > kNoticeableShare) watchful_until_ns_ = now_ns + kWatchfulNs;
  sampled_since_look_ = false;
  return estimate_ns;
}

uint64_t WallAccount::settle(uint64_t blocked_ns) {
  const uint64_t growth_ns = excess(blocked_ns, blocked_ns_);
  blocked_ns_ += growth_ns;
  lowest_estimate_ns_ = ~0ULL;
  return growth_ns;
}

void WallAccount::end_wait(const Emit& emit) {
  if (!std::exchange(is_blocked_, false)) return;
  if (!wait_) {
    unplaced_ns_ += wait_owed_ns_;
  } else if (seen_ns_ - wait_seen_ns_ < 2 * look_period_ns_) {
    // Waits that were missed are short, so they are put with short ones.
    short_wait_ = wait_;
    short_wait_seen_ns_ = seen_ns_;
    if (missed_waits_were_short()) wait_owed_ns_ += take_unplaced_ns();
    if (sleep_costs_ns_ >= period_ns_ / 2) {
      emit(SampleKind::kUnsampledCpu, wait_.get(), std::exchange(sleep_costs_ns_, 0));
    }
    emit_wait(wait_.get(), wait_owed_ns_, emit);
  } else {
    emit_wait(wait_.get(), wait_owed_ns_, emit);
  }
  wait_owed_ns_ = 0;
  wait_.reset();
}

// Nothing stays owed for long, so that a recording that is read while it grows is up to date.
void WallAccount::flush(const Emit& emit) {
  if (seen_ns_ - flushed_ns_ < kFlushIntervalNs) return;
  flushed_ns_ = seen_ns_;
  if (is_blocked_) emit_wait(wait_.get(), std::exchange(wait_owed_ns_, 0), emit);
  if (unplaced_ns_ >= period_ns_) place_missed_waits(emit);
  if (unplaced_ns_ == 0) unplaced_switches_ = 0;
  if (preempted_ns_ + waking_ns_ > kFlushIntervalNs) {
    emit(SampleKind::kRunnable, nullptr,
         std::exchange(preempted_ns_, 0) + std::exchange(waking_ns_, 0));
  }
  if (seen_ns_ - short_wait_seen_ns_ > kShortWaitMemoryNs) {
    emit(SampleKind::kUnsampledWall, nullptr, std::exchange(sleep_costs_ns_, 0));
  }
  if (correction_ns_ > static_cast<int64_t>(8 * period_ns_)) {
    const auto unsampled_ns = static_cast<uint64_t>(std::exchange(correction_ns_, 0));
    running_charged_ns_ += unsampled_ns;
    emit(SampleKind::kUnsampledWall, nullptr, unsampled_ns);
  }
}

uint64_t WallAccount::take_unplaced_ns() {
  unplaced_switches_ = 0;
  return std::exchange(unplaced_ns_, 0);
}

void WallAccount::place_missed_waits(const Emit& emit) {
  const bool like_last_short_wait =
      missed_waits_were_short() && seen_ns_ - short_wait_seen_ns_ < kShortWaitMemoryNs;
  emit_wait(like_last_short_wait ? short_wait_.get() : nullptr, take_unplaced_ns(), emit);
}

void WallAccount::emit_wait(const Wait* wait, uint64_t blocked_ns, const Emit& emit) {
  emit(SampleKind::kBlocked, wait, blocked_ns);
  if (wait != nullptr && waking_ns_ >= period_ns_ / 2) {
    emit(SampleKind::kRunnable, wait, std::exchange(waking_ns_, 0));
  }
}

}  // namespace sprof::sampler
