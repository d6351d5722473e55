#include "gpu/launch_sampler.h"

#include <algorithm>
#include <bit>
#include <span>

namespace sprof::gpu {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;
constexpr size_t kMostProbes = 8;
constexpr double kLeastChance = 1e-7;
// This part of the budget is shared out evenly, so that short kernels get stacks too.
constexpr double kEvenShare = 0.15;
// Writing this many of a graph's records costs as much as capturing a stack.
constexpr float kRecordsPerStack = 20;
constexpr float kIdleRate = 0.01F;

// The finalizer of SplitMix64.
uint64_t scramble(uint64_t value) {
  value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9ULL;
  value = (value ^ value >> 27) * 0x94d049bb133111ebULL;
  return value ^ value >> 31;
}

}  // namespace

float LaunchSampler::draw(uint64_t key, uint32_t launch) noexcept {
  Site& site = site_for(key);
  // A count that a race loses changes the chance a little, and biases nothing.
  const uint32_t launches = site.launches.load(kRelaxed) + 1;
  site.launches.store(launches, kRelaxed);
  const float tuned = site.chance.load(kRelaxed);
  const float chance =
      std::min(tuned != 0 ? tuned : 1, std::max(site.allowance.load(kRelaxed), kLeastAllowance) /
                                           static_cast<float>(launches));
  const uint64_t random = scramble(seed_ + launch * 0x9e3779b97f4a7c15ULL);
  if (static_cast<double>(random >> 11) * 0x1p-53 >= chance) return 0;
  tags_[launch % kDrawnCount].store(tag_of(launch), kRelaxed);
  Drawn& drawn = drawn_[launch % kDrawnCount];
  drawn.site.store(static_cast<uint32_t>(&site - sites_.data()), kRelaxed);
  drawn.launch_and_chance.store(uint64_t{launch} << 32 | std::bit_cast<uint32_t>(chance),
                                std::memory_order_release);
  return chance;
}

LaunchSampler::Site& LaunchSampler::site_for(uint64_t key) noexcept {
  const uint64_t first = scramble(key);
  for (size_t probe = 0; probe < kMostProbes; ++probe) {
    Site& site = sites_[(first + probe) % kSiteCount];
    uint64_t holder = site.key.load(kRelaxed);
    if (holder == 0 && site.key.compare_exchange_strong(holder, key)) return site;
    if (holder == key) return site;
  }
  return sites_.back();
}

std::optional<uint64_t> LaunchSampler::weigh(uint32_t launch, uint64_t duration_ns) noexcept {
  if (tags_[launch % kDrawnCount].load(kRelaxed) != tag_of(launch)) return std::nullopt;
  const Drawn& drawn = drawn_[launch % kDrawnCount];
  const uint64_t noted = drawn.launch_and_chance.load(std::memory_order_acquire);
  if (noted == 0 || noted >> 32 != launch) return std::nullopt;
  Site& site = sites_[drawn.site.load(kRelaxed)];
  if (site.last_launch != launch || site.drawn == 0) {
    constexpr float kFading = 0.97F;
    site.last_launch = launch;
    site.drawn = site.drawn * kFading + 1;
    site.records *= kFading;
    site.duration_ns *= kFading;
  }
  site.records += 1;
  site.duration_ns += static_cast<float>(duration_ns);
  return static_cast<uint64_t>(static_cast<double>(duration_ns) /
                               std::bit_cast<float>(static_cast<uint32_t>(noted)));
}

void LaunchSampler::retune(double seconds) noexcept {
  std::array<uint16_t, kSiteCount + 1> indexes;
  size_t count = 0;
  size_t occupied = 0;
  for (Site& site : sites_) {
    const uint32_t launches = site.launches.load(kRelaxed);
    occupied += site.key.load(kRelaxed) != 0 ? 1 : 0;
    if (launches == 0 && site.rate < kIdleRate) continue;
    site.launches.store(0, kRelaxed);
    // It falls slowly, so that a job that launches in bursts keeps its budget over the pauses.
    const auto rate = static_cast<float>(launches / seconds);
    site.rate +=
        (rate - site.rate) * (site.rate < kIdleRate ? 1 : (rate > site.rate ? 0.5F : 0.15F));
    if (site.rate >= kIdleRate) indexes[count++] = static_cast<uint16_t>(&site - sites_.data());
  }
  const auto active = std::span(indexes).first(count);

  const auto cost_of = [](const Site& site) -> double {
    return 1 + (site.drawn != 0 ? site.records / site.drawn / kRecordsPerStack : 0);
  };
  const auto chance_at = [&](const Site& site, double stacks_per_ns) {
    constexpr double kUsualDurationNs = 20'000;
    const double duration_ns = site.drawn != 0 ? site.duration_ns / site.drawn : kUsualDurationNs;
    const double even = kEvenShare * stacks_per_second_ / static_cast<double>(count) / site.rate;
    return std::clamp(std::max(stacks_per_ns * duration_ns, even) / cost_of(site), kLeastChance,
                      1.0);
  };
  // Finds the scale that spends the budget, by halving the ratio between its bounds.
  double scale = 0x1p-20;
  for (const double step : {0x1p16, 0x1p8, 16.0, 4.0, 2.0, 1.414, 1.189, 1.091, 1.044}) {
    double spent = 0;
    for (const uint16_t index : active) {
      const Site& site = sites_[index];
      spent += site.rate * chance_at(site, scale) * cost_of(site);
    }
    scale = spent > stacks_per_second_ ? scale / step : scale * step;
  }
  for (const uint16_t index : active) {
    Site& site = sites_[index];
    const double chance = chance_at(site, scale);
    site.chance.store(static_cast<float>(chance), kRelaxed);
    site.allowance.store(static_cast<float>(3 * chance * site.rate * seconds), kRelaxed);
  }

  if (occupied < kSiteCount / 2) return;
  for (Site& site : sites_) {
    if (site.rate >= kIdleRate) continue;
    site.key.store(0, kRelaxed);
    site.chance.store(0, kRelaxed);
    site.drawn = site.records = site.duration_ns = 0;
  }
}

}  // namespace sprof::gpu
