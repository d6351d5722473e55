#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>

namespace sprof::gpu {

// Chooses the launches whose stacks are captured. Each is an independent draw whose chance depends
// only on the past, so weighting a launch by one over its chance has no bias. Chances follow each
// kernel's mean duration, within a budget. It takes no lock and makes no system call.
class LaunchSampler {
 public:
  void start(uint64_t seed, double stacks_per_second) noexcept {
    seed_ = seed;
    stacks_per_second_ = stacks_per_second;
  }

  // On the launching thread. `key` tells kernels apart, and is not zero. Returns the chance that it
  // had if the launch is drawn, and otherwise zero.
  [[nodiscard]] float draw(uint64_t key, uint32_t launch) noexcept;

  // The rest is for one thread only.

  // For each record: its weight if its launch was drawn.
  [[nodiscard]] std::optional<uint64_t> weigh(uint32_t launch, uint64_t duration_ns) noexcept;
  // Sets the chances from what was launched in the last `seconds`.
  void retune(double seconds) noexcept;

 private:
  static constexpr size_t kSiteCount = 8192;
  static constexpr uint32_t kDrawnCount =
      32749;  // A prime, which no training step falls into step with.
  // A new kernel's first launches are all drawn.
  static constexpr float kLeastAllowance = 4;

  // All zeros is a new site.
  struct Site {
    std::atomic<uint64_t> key = 0;
    std::atomic<uint32_t> launches = 0;  // Since the last tuning.
    std::atomic<float> chance = 0;
    // Past this many launches the chance falls as 1/n, which bounds the cost of a sudden burst.
    std::atomic<float> allowance = 0;

    float rate = 0;  // Launches a second.
    // Fading sums over the drawn launches whose records have come.
    float drawn = 0;
    float records = 0;
    float duration_ns = 0;
    uint32_t last_launch = 0;
  };
  struct Drawn {
    std::atomic<uint64_t> launch_and_chance = 0;
    std::atomic<uint32_t> site = 0;
  };

  static uint8_t tag_of(uint32_t launch) noexcept { return launch / kDrawnCount | 0x80; }
  Site& site_for(uint64_t key) noexcept;

  uint64_t seed_ = 0;
  double stacks_per_second_ = 0;
  std::array<Site, kSiteCount + 1> sites_{};  // The last is shared by all that find no room.
  std::array<Drawn, kDrawnCount> drawn_{};    // By launch.
  // Every record looks up its launch, and few were drawn. This stays in the cache, and turns most
  // away.
  std::array<std::atomic<uint8_t>, kDrawnCount> tags_{};
};

}  // namespace sprof::gpu
