#include "sampler/agent/triggers/tick_triggers.h"

#include <cmath>
#include <functional>
#include <random>

#include "sampler/agent/triggers/duty_limit.h"
#include "tests/unit/support.h"

namespace sprof::agent {
namespace {

constexpr uint64_t kPeriodNs = 10'101'010;

// What a thread is doing at a tick.
struct Activity {
  bool in_system_mode = false;
  bool stays_until_next_tick = false;  // In one system call, so that no signal is delivered.
  bool blocks_signal = false;
};

struct Totals {
  double user_s = 0, system_s = 0, blocked_s = 0;
  uint64_t signals = 0;
  uint64_t misplaced = 0;  // System samples taken in user code.
};

template <typename Trigger>
Totals simulate(const TickSettings& settings, uint64_t ticks,
                const std::function<Activity(uint64_t)>& activity_at) {
  Trigger trigger;
  CpuClocks clocks;
  trigger.start(settings, clocks);
  uint64_t expiry = trigger.next_signal_ns();
  Totals totals;
  for (uint64_t tick = 0; tick < ticks; ++tick) {
    const Activity activity = activity_at(tick);
    clocks.exact = clocks.total += settings.tick_ns;
    if (!activity.in_system_mode) clocks.user += settings.tick_ns;
    if (clocks.total < expiry || activity.stays_until_next_tick || activity.blocks_signal) continue;
    TickCharge charge;
    if constexpr (std::is_same_v<Trigger, AllTimeTrigger>) {
      charge = trigger.on_signal(clocks, false);
    } else {
      charge = trigger.on_signal(clocks);
    }
    expiry = clocks.total + trigger.next_signal_ns();
    ++totals.signals;
    (charge.in_system_mode ? totals.system_s : totals.user_s) += to_seconds(charge.sample_ns);
    totals.blocked_s += to_seconds(charge.blocked_ns);
    if (charge.sample_ns != 0 && charge.in_system_mode && !activity.in_system_mode)
      ++totals.misplaced;
  }
  return totals;
}

TEST_CASE("system time is sampled in full, and only in system mode, at any tick rate", "[ticks]") {
  for (const uint64_t tick_ns : {kNsPerMs, 4 * kNsPerMs, 10 * kNsPerMs}) {
    const uint64_t ticks = 400 * kNsPerSecond / tick_ns;
    std::mt19937 random(1);
    const auto faults = [&](uint64_t) { return Activity{random() % 4 == 0}; };
    const auto long_calls = [](uint64_t tick) {
      return Activity{tick % 108 < 27, tick % 108 < 26};
    };
    // Five standard errors of a quarter among 40,000 samples.
    const double tolerance_s = 400 * 5 * std::sqrt(0.25 * 0.75 / 40'000);
    for (const Totals& totals :
         {simulate<SystemTimeTrigger>({kPeriodNs, tick_ns}, ticks, faults),
          simulate<SystemTimeTrigger>({kPeriodNs, tick_ns}, ticks, long_calls),
          simulate<AllTimeTrigger>({kPeriodNs, tick_ns}, ticks, faults)}) {
      CAPTURE(tick_ns);
      CHECK(std::abs(totals.system_s - 100) < tolerance_s);
      CHECK(totals.misplaced == 0);
    }
  }
}

TEST_CASE("the timer alone accounts for all time with one signal a sample", "[ticks]") {
  for (const uint64_t tick_ns : {kNsPerMs, 4 * kNsPerMs}) {
    const Totals totals = simulate<AllTimeTrigger>(
        {kPeriodNs, tick_ns}, 100 * kNsPerSecond / tick_ns, [](uint64_t) { return Activity{}; });
    CHECK(std::abs(totals.user_s - 100) < to_seconds(2 * kPeriodNs));
    CHECK(totals.signals <= 9901);
  }
}

TEST_CASE("threads shorter than a period get their share over many phases", "[ticks]") {
  constexpr int kThreads = 10'000;
  for (const uint64_t ticks : {1, 2, 7}) {
    double sampled_s = 0;
    for (int i = 0; i < kThreads; ++i) {
      sampled_s += simulate<AllTimeTrigger>({kPeriodNs, 4 * kNsPerMs, (i + 0.5) / kThreads}, ticks,
                                            [](uint64_t) { return Activity{}; })
                       .user_s;
    }
    CHECK(std::abs(sampled_s / (kThreads * 0.004 * static_cast<double>(ticks)) - 1) < 0.001);
  }
}

TEST_CASE("time with the signal blocked is not charged to the code that unblocks it", "[ticks]") {
  const Totals totals = simulate<AllTimeTrigger>({kPeriodNs, 4 * kNsPerMs}, 251, [](uint64_t tick) {
    return Activity{.blocks_signal = tick < 250};
  });
  CHECK(totals.user_s == 0);
  CHECK(std::abs(totals.blocked_s - 1) < 0.01);
}

TEST_CASE("dear captures take an eighth of the thread's CPU time", "[ticks]") {
  DutyLimit limit;
  uint64_t handler_ns = 0;
  for (int sample = 0; sample < 1'000'000; ++sample) {
    limit.note_cpu_time(100 * kNsPerUs);
    if (!limit.allows()) continue;
    limit.charge(3 * kNsPerMs);
    handler_ns += 3 * kNsPerMs;
  }
  CHECK(std::abs(to_seconds(handler_ns) - 100.0 / 8) < 0.05);
}

}  // namespace
}  // namespace sprof::agent
