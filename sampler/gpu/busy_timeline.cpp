#include "sampler/gpu/busy_timeline.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/clock.h"
#include "sampler/protocol/gpu_messages.h"

namespace sprof::sampler {
namespace {

constexpr size_t kMaxWaiting = 1U << 17;
// Twice what any device runs at once.
constexpr size_t kMaxRunning = 256;

// Short runs get fine detail, and long ones small files.
uint64_t bin_length_ns(uint64_t elapsed_ns) {
  return elapsed_ns < 20 * kNsPerSecond ? 100 * kNsPerMs : kNsPerSecond;
}

}  // namespace

void BusyTimeline::add(uint64_t from_ns, uint64_t to_ns, uint32_t thread,
                       const recording::Symbol& work) {
  if (to_ns < start_ns_) return;
  if (waiting_.size() == kMaxWaiting) {
    const auto middle = waiting_.begin() + kMaxWaiting / 2;
    std::ranges::nth_element(waiting_, middle, {}, &Interval::from_ns);
    settle(middle->from_ns + 1);
  }
  const std::pair<uint64_t, uint64_t> key(thread, work.serial());
  auto account = accounts_.find(key);
  if (account == accounts_.end()) {
    account = accounts_.emplace(key, Account{work, {.thread = thread}}).first;
    const recording::Function& function = work.function();
    const bool is_kernel = function.kind == recording::FunctionKind::kGpuKernel;
    account->second.communicates = is_kernel && recording::is_communication_kernel(function.name);
    account->second.computes = is_kernel && !account->second.communicates;
    account->second.reads = !is_kernel && function.name == gpu::kCopyToHost;
  }
  ++account->second.intervals;
  waiting_.push_back({std::max(from_ns, start_ns_), to_ns, &account->second});
}

void BusyTimeline::settle(uint64_t horizon_ns) {
  const auto later = std::partition(waiting_.begin(), waiting_.end(), [&](const Interval& each) {
    return each.from_ns < horizon_ns;
  });
  std::sort(waiting_.begin(), later,
            [](const Interval& a, const Interval& b) { return a.from_ns < b.from_ns; });
  std::for_each(waiting_.begin(), later, [&](const Interval& interval) { begin(interval); });
  waiting_.erase(waiting_.begin(), later);
  advance(horizon_ns);
  idle_until(horizon_ns);
  if (horizon_ns >= bin_end_ns_) flush_bin();
}

void BusyTimeline::begin(const Interval& interval) {
  advance(interval.from_ns);
  idle_until(interval.from_ns);
  cursor_ns_ = std::max(cursor_ns_, interval.from_ns);
  late_ns_ += std::min(cursor_ns_, interval.to_ns) - interval.from_ns;
  enter_bin();
  recording::Sample& sample = charge(*interval.account, cursor_ns_, cursor_ns_);
  ++sample.calls;
  sample.duration_ns += interval.to_ns - interval.from_ns;
  running_.push_back(interval);
  // The one that ends first lies within the others, so the union stays as it is.
  if (const auto first = std::ranges::min_element(running_, {}, &Interval::to_ns);
      running_.size() > kMaxRunning || first->to_ns <= cursor_ns_) {
    --first->account->intervals;
    running_.erase(first);
  }
}

// The cursor stops where the device falls idle, so what comes late for that gap still counts.
void BusyTimeline::advance(uint64_t until_ns) {
  while (!running_.empty() && cursor_ns_ < until_ns) {
    enter_bin();
    const uint64_t next_ns =
        std::min({until_ns, bin_end_ns_, std::ranges::min(running_, {}, &Interval::to_ns).to_ns});
    uint64_t left_ns = next_ns - cursor_ns_;
    size_t sharers = running_.size();
    const bool computes =
        std::ranges::any_of(running_, [](const Interval& each) { return each.account->computes; });
    for (const Interval& interval : running_) {
      const uint64_t share_ns = left_ns / sharers--;
      recording::Sample& sample = charge(*interval.account, cursor_ns_, next_ns);
      sample.weight += share_ns;
      if (interval.account->communicates && !computes) sample.exposed_ns += share_ns;
      left_ns -= share_ns;
      if (interval.to_ns != next_ns) continue;
      --interval.account->intervals;
      follows_read_ = interval.account->reads;
      last_owner_ = interval.account->sample.thread;
    }
    cursor_ns_ = next_ns;
    std::erase_if(running_, [&](const Interval& interval) { return interval.to_ns == next_ns; });
  }
}

void BusyTimeline::idle_until(uint64_t until_ns) {
  const uint64_t from_ns = std::max({gap_cursor_ns_, cursor_ns_, start_ns_});
  if (!running_.empty() || until_ns <= from_ns) return;
  gap_cursor_ns_ = until_ns;
  on_gap_({from_ns, until_ns, follows_read_, last_owner_});
}

void BusyTimeline::enter_bin() {
  if (cursor_ns_ < bin_end_ns_) return;
  flush_bin();
  const uint64_t elapsed_ns = cursor_ns_ - start_ns_;
  bin_end_ns_ = start_ns_ + round_up(elapsed_ns + 1, bin_length_ns(elapsed_ns));
}

recording::Sample& BusyTimeline::charge(Account& account, uint64_t from_ns, uint64_t to_ns) {
  if (!std::exchange(account.in_bin, true)) {
    in_bin_.push_back(&account);
    account.sample = {.thread = account.sample.thread};
    account.first_ns = from_ns;
  }
  account.sample.time_ns = to_ns;
  account.sample.span_ns = to_ns - account.first_ns;
  return account.sample;
}

void BusyTimeline::flush_bin() {
  for (Account* account : in_bin_) {
    emit_(account->sample, account->work);
    account->in_bin = false;
    if (account->intervals == 0) accounts_.erase({account->sample.thread, account->work.serial()});
  }
  in_bin_.clear();
}

}  // namespace sprof::sampler
