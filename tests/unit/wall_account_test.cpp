#include "sampler/wall_account.h"

#include <map>
#include <random>

#include "base/clock.h"
#include "tests/unit/support.h"

namespace sprof::sampler {
namespace {

constexpr uint64_t kPeriodNs = 10 * kNsPerMs;

// A thread that runs and waits as told, and is looked at as its account asks.
class Simulation {
 public:
  explicit Simulation(uint64_t sleep_cost_ns = 0) {
    account_.start(0, {}, kPeriodNs, sleep_cost_ns);
  }

  // No sample can fall into `unseen_ns` of it.
  void run(uint64_t ns, uint64_t unseen_ns = 0) {
    sampled_ns_ += unseen_ns;
    ++counters_.switches;
    const uint64_t start_ns = now_ns_;
    const uint64_t before_ns = counters_.running_ns;
    pass(ns, [&] {
      counters_.running_ns = before_ns + now_ns_ - start_ns;
      account_.see_running(now_ns_, counters_, emit());
    });
    counters_.running_ns = before_ns + ns;
    for (; sampled_ns_ + kPeriodNs <= counters_.running_ns; sampled_ns_ += kPeriodNs) {
      seconds["running"] += to_seconds(account_.charge_sample(kPeriodNs));
    }
  }

  void wait(std::string_view reason, uint64_t ns, bool readable = true) {
    pass(ns, [&] {
      if (account_.in_wait(counters_.switches)) return account_.see_same_wait(now_ns_, emit());
      ++reads;
      account_.see_new_wait(now_ns_, counters_,
                            readable ? std::make_shared<Wait>(Wait{{}, reason}) : nullptr, emit());
    });
  }

  void slow_looks_to(uint64_t ns) { account_.set_look_period(ns); }

  double finish() {
    account_.finish(now_ns_, counters_.running_ns, emit());
    double total = 0;
    for (const auto& [name, part] : seconds) total += part;
    return total;
  }

  std::map<std::string_view, double> seconds;
  int looks = 0;
  int reads = 0;

 private:
  void pass(uint64_t ns, const std::function<void()>& look) {
    const uint64_t end_ns = now_ns_ + ns;
    while (next_look_ns_ < end_ns) {
      now_ns_ = next_look_ns_;
      ++looks;
      look();
      next_look_ns_ += account_.pause_ns() / 2 + random_() % account_.pause_ns();
    }
    now_ns_ = end_ns;
  }

  WallAccount::Emit emit() {
    return [this](recording::SampleKind kind, const Wait* wait, uint64_t ns) {
      if (kind == recording::SampleKind::kUnsampledCpu) {
        seconds["sleep costs"] += to_seconds(ns);
        return;
      }
      const bool is_running = kind == recording::SampleKind::kUnsampledWall;
      seconds[is_running ? "running" : (wait != nullptr ? wait->reason : "unread")] +=
          to_seconds(ns);
    };
  }

  WallAccount account_;
  SchedulerCounters counters_;
  std::mt19937_64 random_{3};
  uint64_t now_ns_ = 0;
  uint64_t next_look_ns_ = 0;
  uint64_t sampled_ns_ = 0;
};

// Each stretch of running is as long as the sleep.
void run_with_two_waits(Simulation& thread, int rounds, uint64_t sleep_ns, uint64_t lock_ns) {
  for (int round = 0; round < rounds; ++round) {
    thread.run(sleep_ns);
    thread.wait("sleep", sleep_ns);
    thread.run(sleep_ns);
    thread.wait("lock", lock_ns);
  }
}

TEST_CASE("a long wait is read once and looked at ever more rarely", "[wall]") {
  Simulation thread;
  thread.wait("pipe", 600 * kNsPerSecond);

  CHECK(std::abs(thread.finish() - 600) < 1e-6);
  CHECK(thread.reads == 1);
  CHECK(thread.looks < 800);
}

TEST_CASE("short waits get their time from the counters, in proportion", "[wall]") {
  Simulation thread;
  run_with_two_waits(thread, 100'000, 300 * kNsPerUs, 100 * kNsPerUs);

  CHECK(std::abs(thread.finish() - 100) < 0.02);
  CHECK(std::abs(thread.seconds["sleep"] + thread.seconds["lock"] - 40) < 0.02);
  // Five standard errors of a quarter among 4,000 reads.
  CHECK(std::abs(thread.seconds["lock"] - 10) < 40 * 5 * std::sqrt(0.25 * 0.75 / 4000));
}

TEST_CASE("waits keep their stacks and shares when looks are slowed", "[wall]") {
  Simulation thread;
  thread.slow_looks_to(WallAccount::kBusyPauseNs);
  run_with_two_waits(thread, 30'000, 30 * kNsPerMs, 10 * kNsPerMs);

  CHECK(std::abs(thread.finish() - 3000) < 0.2);
  CHECK(thread.looks < 21'000);
  CHECK(thread.seconds["unread"] < 0.01 * 1200);
  // Five standard errors of a quarter among 8,000 reads, which stand for unequal times.
  CHECK(std::abs(thread.seconds["lock"] - 300) < 1200 * 5 * std::sqrt(2 * 0.25 * 0.75 / 8000));
}

TEST_CASE("running time that no sample sees goes to the waits, up to what they can cost",
          "[wall]") {
  const auto costs_s = [](uint64_t unseen_ns, uint64_t sleep_cost_ns) {
    Simulation thread(sleep_cost_ns);
    for (int round = 0; round < 100'000; ++round) {
      thread.run(700 * kNsPerUs, unseen_ns);
      thread.wait("sleep", 300 * kNsPerUs);
    }
    CHECK(std::abs(thread.finish() - 100) < 0.05);
    return thread.seconds["sleep costs"];
  };
  CHECK(std::abs(costs_s(30 * kNsPerUs, 50 * kNsPerUs) - 3) < 0.05);
  CHECK(std::abs(costs_s(200 * kNsPerUs, 10 * kNsPerUs) - 1) < 0.05);
  CHECK(costs_s(0, 50 * kNsPerUs) < 0.02);
}

TEST_CASE("a longer wait that was missed is not put down to a short one", "[wall]") {
  Simulation thread;
  for (int round = 0; round < 200; ++round) {
    thread.run(5 * kNsPerSecond + round * kNsPerMs);
    thread.wait("pipe", 80 * kNsPerMs);
    thread.run(200 * kNsPerMs);
    thread.wait("sleep", 8 * kNsPerMs);
  }
  thread.finish();

  CHECK(thread.seconds["sleep"] < 2 * 200 * 0.008);
}

TEST_CASE("waits that are never read are a row of their own, not part of a long wait", "[wall]") {
  Simulation thread;
  for (int round = 0; round < 5000; ++round) {
    thread.run(500 * kNsPerUs);
    thread.wait("sleep", 500 * kNsPerUs, false);
  }
  thread.wait("pipe", 5 * kNsPerSecond);
  thread.finish();

  CHECK(std::abs(thread.seconds["unread"] - 2.5) < 0.05);
  CHECK(std::abs(thread.seconds["pipe"] - 5) < 0.05);
}

}  // namespace
}  // namespace sprof::sampler
