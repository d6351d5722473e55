#include "sampler/process/payments.h"

namespace sprof::sampler {
namespace {

namespace marker = recording::marker;
namespace wait = recording::wait;
using recording::SampleKind;

SampleKind kind_of(Account account) {
  if (account == Account::kRunning) return SampleKind::kUnsampledCpu;
  if (account == Account::kBlocked) return SampleKind::kBlocked;
  return account == Account::kUnknown ? SampleKind::kUnsampledWall : SampleKind::kRunnable;
}

std::string_view leaf_of(Account account, const Place* place) {
  if (account == Account::kRunnable) return wait::kCpu;
  if (account == Account::kStolen) return wait::kStolen;
  return place != nullptr ? place->reason : wait::kUnread;
}

std::string_view reason_of(const AwaitShare& share, std::string_view loops_reason) {
  const recording::Function& leaf = share.frames.back().first.function();
  if (leaf.file.ends_with("/asyncio/tasks.py") && leaf.name == "sleep") return wait::kSleep;
  const bool is_lock =
      leaf.file.ends_with("/asyncio/locks.py") || leaf.file.ends_with("/asyncio/queues.py");
  return is_lock ? wait::kLock : loops_reason;
}

// As ProfileSink::add_held(), with the weight divided equally among the tasks, if there are any.
void add_shared_wait(ProfileSink& sink, recording::Sample sample, const recording::HeldStack& stack,
                     const AwaitShares& shares, std::string_view leaf) {
  uint64_t tasks_left = 0;
  for (const AwaitShare& share : shares) tasks_left += share.tasks;
  // A snapshot's weight of one cannot be divided.
  if (tasks_left == 0 || sample.weight < tasks_left) return sink.add_held(sample, stack, leaf);

  const uint64_t end_ns = sample.time_ns;
  uint64_t left_ns = sample.weight;
  recording::HeldStack whole = stack;
  for (const AwaitShare& share : shares) {
    sample.weight =
        share.tasks == tasks_left ? left_ns : left_ns / tasks_left * uint64_t{share.tasks};
    tasks_left -= share.tasks;
    left_ns -= sample.weight;
    // One after another, as a timeline has room for one stack at a time.
    sample.time_ns =
        std::max(end_ns - std::min(end_ns, left_ns), std::min(end_ns, sink.start_ns()));
    whole.erase(whole.begin() + static_cast<ptrdiff_t>(stack.size()), whole.end());
    whole.insert(whole.end(), share.frames.begin(), share.frames.end());
    const bool is_blocked = sample.kind == recording::SampleKind::kBlocked;
    sink.add_held(sample, whole, is_blocked ? reason_of(share, leaf) : leaf);
  }
}

}  // namespace

bool Payments::is_paused() const {
  return regions_ != nullptr && regions_->pause_clock().is_paused();
}

void Payments::pay(uint32_t thread_id, Account account, const Sighting& share) {
  const Place* place = share.place.get();
  recording::Sample sample{share.time_ns, thread_id, kind_of(account), share.ns};
  if (account == Account::kRunning && share.time_ns >= sink_.start_ns()) paid_cpu_ns_ += share.ns;

  recording::Sample paused = sample;
  if (place == nullptr) {
    paused.weight = is_paused() ? share.ns : 0;
  } else if (!place->reason.empty()) {
    paused.weight = place->paused.take_part_of(share.ns);
  } else {
    // Running time has that marker for its stack already.
    paused.weight = place->is_paused && account != Account::kRunning ? share.ns : 0;
  }
  sink_.add_unobserved(paused, marker::kPaused);
  sample.weight -= paused.weight;
  if (sample.weight == 0) return;

  if (place != nullptr) {
    sample.region = place->region;
    sample.holds_gil = place->holds_gil;
  }
  if (account == Account::kRunning) return pay_running(sample, place);
  if (account == Account::kUnknown) return sink_.add_unobserved(sample, marker::kRemainder);
  if (place == nullptr) return sink_.add_held(sample, {}, leaf_of(account, place));
  add_shared_wait(sink_, sample, place->stack, place->awaits, leaf_of(account, place));
}

void Payments::pay_running(recording::Sample sample, const Place* place) {
  if (place == nullptr) {
    recording::Sample lost = sample;
    lost.weight = std::min(lost_ns_, sample.weight);
    lost_ns_ -= lost.weight;
    sample.weight -= lost.weight;
    sink_.add_unobserved(lost, marker::kLost);
    return sink_.add_unobserved(sample, remainder_);
  }
  if (!place->reason.empty()) return sink_.add_held(sample, place->stack, marker::kSleepCosts);
  sample.kind = place->cpu_kind;
  sink_.add_named(sample, place->stack);
}

ShortLives::Claim Payments::promise(uint32_t thread_id, uint64_t time_ns, uint64_t cpu_ns,
                                    std::shared_ptr<void> listing) {
  if (time_ns >= sink_.start_ns()) paid_cpu_ns_ += cpu_ns;
  return
      [=, &sink = sink_, remainder = remainder_, listing = std::move(listing)](const Place* place) {
        recording::Sample sample{time_ns, thread_id, SampleKind::kUnsampledCpu, cpu_ns};
        if (place == nullptr) return sink.add_unobserved(sample, remainder);
        sample.region = place->region;
        sample.holds_gil = place->holds_gil;
        recording::HeldStack stack = place->stack;
        stack.insert(stack.begin(), sink.hold_marker(marker::kBorrowed));
        sink.add_named(sample, stack);
      };
}

void Payments::pay_unsampled(uint32_t thread_id, uint64_t time_ns, uint64_t cpu_ns,
                             uint64_t wall_ns, std::string_view marker) {
  paid_cpu_ns_ += cpu_ns;
  sink_.add_unobserved({time_ns, thread_id, SampleKind::kUnsampledCpu, cpu_ns,
                        static_cast<int64_t>(wall_ns - cpu_ns)},
                       marker);
}

}  // namespace sprof::sampler
