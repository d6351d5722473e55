#include <cmath>
#include <memory>
#include <random>

#include "base/clock.h"
#include "gpu/launch_sampler.h"
#include "report/gpu/names.h"
#include "sampler/gpu/busy_timeline.h"
#include "tests/unit/support.h"

namespace sprof {
namespace {

using recording::FunctionKind;

struct Timeline {
  const recording::Symbol a{{FunctionKind::kGpuKernel, "a"}};
  const recording::Symbol b{{FunctionKind::kGpuKernel, "b"}};
  std::map<std::string, recording::Sample> sums;
  sampler::BusyTimeline busy{
      100, [this](const recording::Sample& sample, const recording::Symbol& work) {
        recording::Sample& sum = sums[work.function().name];
        sum.weight += sample.weight;
        sum.calls += sample.calls;
        sum.duration_ns += sample.duration_ns;
        CHECK(sample.weight <= sample.span_ns);
      }};
};

TEST_CASE("overlapping kernels share the time, whatever order they come in", "[gpu]") {
  Timeline timeline;
  timeline.busy.add(1600, 2000, 1, timeline.b);
  timeline.busy.add(1000, 1800, 2, timeline.a);
  timeline.busy.add(0, 50, 1, timeline.b);  // Before the recording.
  timeline.busy.settle(~0ULL);

  CHECK(timeline.sums["a"].weight == 700);
  CHECK(timeline.sums["b"].weight == 300);
  CHECK(timeline.sums["b"].duration_ns == 400);
  CHECK(timeline.sums["b"].calls == 1);
}

TEST_CASE("busy time is the union of intervals, across bins and settlements", "[gpu]") {
  constexpr uint64_t kStepNs = 37 * kNsPerUs;
  std::mt19937 random(1);
  Timeline timeline;
  std::vector<bool> covered(20'000);
  for (uint64_t step = 10; step < 19'000; step += random() % 9) {
    const uint64_t from = step + random() % 50;
    const uint64_t to = from + random() % (step % 1000 < 20 ? 900 : 6);
    std::fill(covered.begin() + from, covered.begin() + to, true);
    timeline.busy.add(from * kStepNs, to * kStepNs, 1, random() % 2 == 0 ? timeline.a : timeline.b);
    if (random() % 40 == 0) timeline.busy.settle(step * kStepNs);
  }
  timeline.busy.settle(~0ULL);

  CHECK(timeline.sums["a"].weight + timeline.sums["b"].weight ==
        std::ranges::count(covered, true) * kStepNs);
  CHECK(timeline.busy.late_ns() == 0);
}

TEST_CASE("a record for time that is settled is counted as late, and never twice", "[gpu]") {
  Timeline timeline;
  timeline.busy.add(1000, 2000, 1, timeline.a);
  timeline.busy.settle(5000);
  timeline.busy.add(1500, 2200, 1, timeline.b);
  timeline.busy.settle(~0ULL);

  CHECK(timeline.sums["b"].weight == 200);
  CHECK(timeline.busy.late_ns() == 500);
}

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
      const bool drawn = sampler->draw(kKeys[i % 4], launch);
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

TEST_CASE("a templated kernel is named by what it does", "[gpu]") {
  const auto name = [](const std::string& symbol) {
    return report::gpu_name({FunctionKind::kGpuKernel, symbol}, false);
  };
  CHECK(name("_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_15CUDAFunctor_"
             "addIfEESt5arrayIPcLm3EEEEviT0_T1_") ==
        "at::native::vectorized_elementwise_kernel<CUDAFunctor_add>");
  CHECK(name("_Z4cellIfL14cudnnRNNMode_t2E6float2Evv") == "cell");
  CHECK(name("_Z5applyI32FusedOptimizerTensorListMetadata20FusedAdamMathFunctorEvv") ==
        "apply<FusedAdamMathFunctor>");
  CHECK(name("_Z4gemmIfLi128EEvPT_") == "gemm");
  CHECK(name("triton_poi_fused_add_0") == "triton_poi_fused_add_0");
}

}  // namespace
}  // namespace sprof
