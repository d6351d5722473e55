#pragma once

#include <sys/time.h>

#include <cstdint>
#include <ctime>

namespace sprof {

constexpr uint64_t kNsPerUs = 1'000;
constexpr uint64_t kNsPerMs = 1'000'000;
constexpr uint64_t kNsPerSecond = 1'000'000'000;

[[nodiscard]] constexpr uint64_t to_ns(const timespec& time) noexcept {
  return static_cast<uint64_t>(time.tv_sec) * kNsPerSecond + static_cast<uint64_t>(time.tv_nsec);
}

[[nodiscard]] constexpr uint64_t to_ns(const timeval& time) noexcept {
  return to_ns(timespec{time.tv_sec, time.tv_usec * 1000});
}

[[nodiscard]] constexpr timespec to_timespec(uint64_t ns) noexcept {
  return {static_cast<time_t>(ns / kNsPerSecond), static_cast<long>(ns % kNsPerSecond)};
}

[[nodiscard]] constexpr double to_seconds(uint64_t ns) noexcept {
  return static_cast<double>(ns) / 1e9;
}

// Zero if the clock cannot be read. Async-signal-safe.
[[nodiscard]] inline uint64_t read_clock_ns(clockid_t clock) noexcept {
  timespec time{};
  return ::clock_gettime(clock, &time) == 0 ? to_ns(time) : 0;
}

[[nodiscard]] inline uint64_t monotonic_ns() noexcept { return read_clock_ns(CLOCK_MONOTONIC); }

// The length of a scheduler tick, which is also the resolution of CPU timers.
[[nodiscard]] inline uint64_t scheduler_tick_ns() noexcept {
  constexpr uint64_t kLongestTickNs = 10 * kNsPerMs;
  timespec resolution{};
  ::clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
  // Sandboxes report a resolution of 1 ns, yet account CPU time in the longest ticks.
  return to_ns(resolution) >= kNsPerMs / 2 ? to_ns(resolution) : kLongestTickNs;
}

}  // namespace sprof
