#include "gpu/launch_sampler.h"

#include <cmath>
#include <memory>

#include "tests/unit/support.h"

namespace sprof {
namespace {

TEST_CASE("launch sampling has no bias, and keeps to its budget", "[gpu]") {
  constexpr double kBudget = 1000;
  constexpr int kSeconds = 20;
  const auto sampler = std::make_unique<gpu::LaunchSampler>();
  sampler->start(7, kBudget);
  // A loop of fixed length, in which two lines launch one kernel for different times.
  constexpr std::array<uint64_t, 4> kKeys = {1, 1, 2, 2};
  constexpr std::array<uint64_t, 4> kDurationsNs = {30'000, 10'000, 2'000, 2'000};
  std::array<double, 4> estimates{};
  std::array<double, 4> squares{};
  uint32_t launch = ~0U - 1000;
  int stacks = 0;
  for (int tick = 0; tick < 4 * kSeconds; ++tick) {
    for (int i = 0; i < 8000; ++i, ++launch) {
      const bool drawn = sampler->draw(kKeys[i % 4], launch) != 0;
      const auto weight =
          static_cast<double>(sampler->weigh(launch, kDurationsNs[i % 4]).value_or(0));
      if (drawn != (weight != 0)) FAIL("only a drawn launch has a weight");
      stacks += drawn ? 1 : 0;
      estimates[i % 4] += weight;
      squares[i % 4] += weight * weight;
    }
    sampler->retune(0.25);
  }

  for (size_t line = 0; line < kKeys.size(); ++line) {
    const double truth = 8000.0 * kSeconds * static_cast<double>(kDurationsNs[line]);
    CHECK(std::abs(estimates[line] - truth) < 5 * std::sqrt(squares[line]));
    CHECK(std::sqrt(squares[line]) < truth / 10);
  }
  CHECK(std::abs(stacks / (kBudget * kSeconds) - 1) < 0.15);
}

}  // namespace
}  // namespace sprof
