#include "sampler/accounting/look_budget.h"

#include "base/clock.h"
#include "tests/unit/support.h"

namespace sprof::sampler {
namespace {

constexpr uint64_t kPeriodNs = 10 * kNsPerMs;

// A job whose threads have moved at every look.
class RestlessJob {
 public:
  // Returns the time between looks at the end.
  uint64_t run(int threads, uint64_t cores, uint64_t seconds) {
    for (const uint64_t end_ns = now_ns_ + seconds * kNsPerSecond; now_ns_ < end_ns;) {
      const uint64_t pause_ns = budget_.slowed(kPeriodNs);
      now_ns_ += pause_ns;
      cpu_ns_ += cores * pause_ns;
      budget_.earn(now_ns_, cpu_ns_);
      for (int thread = 0; thread < threads; ++thread) budget_.spend(kPeriodNs);
    }
    return budget_.slowed(kPeriodNs);
  }

 private:
  LookBudget budget_;
  uint64_t now_ns_ = 0;
  uint64_t cpu_ns_ = 0;
};

TEST_CASE("one restless thread for each busy core keeps the full rate", "[looks]") {
  CHECK(RestlessJob().run(1, 0, 600) == kPeriodNs);
  CHECK(RestlessJob().run(32, 32, 600) == kPeriodNs);
}

TEST_CASE("more restless threads share the looks, after a free start", "[looks]") {
  CHECK(RestlessJob().run(16, 2, 1) == kPeriodNs);
  CHECK(RestlessJob().run(16, 2, 600) == 8 * kPeriodNs);
  CHECK(RestlessJob().run(1000, 2, 600) == LookBudget::kLongestPeriodNs);
}

TEST_CASE("the full rate returns soon after a crowd has gone", "[looks]") {
  RestlessJob job;
  job.run(1000, 1, 3600);
  CHECK(job.run(0, 1, 15) == kPeriodNs);
}

TEST_CASE("a rate that is low already is left alone", "[looks]") {
  LookBudget budget;
  for (int look = 0; look < 100'000; ++look) budget.spend(kNsPerSecond);
  CHECK(budget.slowed(kNsPerSecond) == kNsPerSecond);
}

}  // namespace
}  // namespace sprof::sampler
