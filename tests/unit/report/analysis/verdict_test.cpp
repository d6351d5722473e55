#include "report/analysis/verdict.h"

#include <cmath>
#include <functional>
#include <random>

#include "base/clock.h"
#include "tests/unit/support.h"

namespace sprof::test {
namespace {

using report::RunTime;
using report::Verdict;

// `per_timing` steps share each time.
RunTime run_of(uint32_t steps, const std::function<double(uint32_t)>& ms_of,
               uint32_t per_timing = 1) {
  report::StepSeries series;
  uint64_t now_ns = 0;
  for (uint32_t step = 0; step < steps; step += per_timing) {
    const auto ns = static_cast<uint64_t>(ms_of(step) * 1e6);
    series.runs.push_back({now_ns += ns * per_timing, step, ns, per_timing});
  }
  const report::StepTimes times(series, {});
  return {.seconds = times.mean_s(), .steps = times, .length_s = to_seconds(now_ns)};
}

// On a machine whose speed jumps between two levels 10% apart, about every three seconds.
RunTime drifting_run(std::mt19937& random, uint32_t steps, double ms) {
  std::uniform_real_distribution<double> chance;
  bool is_slow = chance(random) < 0.5;
  return run_of(steps, [&](uint32_t /*step*/) {
    if (chance(random) < ms / 3000) is_slow = !is_slow;
    return ms * (is_slow ? 1.1 : 1) * (0.9 + 0.2 * chance(random));
  });
}

TEST_CASE("drift is not taken for a change, nor hides one", "[diff]") {
  constexpr int kPairs = 200;
  std::mt19937 random(1);
  for (const auto& [first, second] : {std::pair(60U, 60U), {300U, 200U}, {2000U, 2000U}}) {
    int false_alarms = 0;
    int significant = 0;
    int caught = 0;
    // Drift can make 30% look like 18%, by which real runs of two seconds differ with no change.
    const double slower_ms = first < 100 ? 42 : 39;
    for (int pair = 0; pair < kPairs; ++pair) {
      const RunTime before = drifting_run(random, first, 30);
      const Verdict same = judge(before, drifting_run(random, second, 30));
      false_alarms += same.is_slower_by(0.05) ? 1 : 0;
      significant += same.is_significant() ? 1 : 0;
      caught += judge(before, drifting_run(random, second, slower_ms)).is_slower_by(0.05) ? 1 : 0;
    }
    CAPTURE(first);
    CHECK(false_alarms <= kPairs / 20);
    // A run of a few seconds may spend all of them at one level, which nothing in it shows.
    if (first > 1000) CHECK(significant <= kPairs / 20.0 + 3 * std::sqrt(kPairs / 20.0));
    CHECK(caught == kPairs);
  }
}

TEST_CASE("waits that come in bursts count in full", "[diff]") {
  const Verdict verdict = judge(run_of(96, [](uint32_t) { return 20; }),
                                run_of(96, [](uint32_t step) { return step % 4 == 0 ? 90 : 10; }));

  CHECK(std::abs(verdict.after_s - 0.030) < 1e-9);
  CHECK(verdict.is_slower_by(0.3));
}

TEST_CASE("a checkpoint that both runs save does not hide a change", "[diff]") {
  const auto saving = [](double ms) {
    return run_of(100, [ms](uint32_t step) { return ms + (step == 50 ? 2000 : 0); });
  };

  CHECK(judge(saving(40), saving(60)).is_slower_by(0.2));
}

TEST_CASE("one stall is no proof of a change", "[diff]") {
  const Verdict verdict = judge(run_of(100, [](uint32_t) { return 20; }),
                                run_of(100, [](uint32_t step) { return step == 7 ? 500 : 20; }));

  CHECK(verdict.change_s() > 0.2 * verdict.before_s);
  CHECK_FALSE(verdict.is_significant());
}

TEST_CASE("steps without single times have a spread, if they have a few times", "[diff]") {
  const auto steady = [](uint32_t) { return 1; };

  CHECK(judge(run_of(1000, steady, 100), run_of(500, steady, 100)).has_spread);
  CHECK_FALSE(judge(run_of(1000, steady, 100), run_of(1000, steady, 500)).has_spread);
}

TEST_CASE("steps that only wait are told apart more finely than those that compute", "[diff]") {
  RunTime before = run_of(50, [](uint32_t) { return 20; });
  RunTime after = run_of(50, [](uint32_t) { return 21.5; });
  CHECK_FALSE(judge(before, after).is_slower_by(0.05));

  before.active_share = after.active_share = 0.02;
  CHECK(judge(before, after).is_slower_by(0.05));
}

}  // namespace
}  // namespace sprof::test
