#pragma once

// How long work takes: round figures for a GPU like the H100. They are not measured.

#include <algorithm>
#include <cstdint>

namespace standin::cost {

// On the host.
constexpr int64_t kLaunchNs = 3000;
constexpr uint64_t kLibraryCallNs = 4000;  // cuBLAS and cuDNN choose a kernel on each call.

constexpr uint64_t kShortestWorkNs = 1500;

// In each nanosecond.
constexpr double kDeviceBytes = 2500;
constexpr double kPinnedBytes = 25;
constexpr double kPageableBytes = 10;
constexpr double kFloatOperations = 50'000;
constexpr double kTensorCoreOperations = 600'000;

constexpr uint64_t of_bytes(double bytes, double rate = kDeviceBytes) {
  return kShortestWorkNs + static_cast<uint64_t>(bytes / rate);
}

// Only its grid tells of a kernel's work. An element-wise one adds eight floats in each thread.
constexpr uint64_t of_threads(double threads) { return of_bytes(threads * 8 * 3 * sizeof(float)); }

// Of `count` products of an m by k and a k by n matrix: bound by arithmetic, or else by memory.
constexpr uint64_t of_matmul(double m, double n, double k, bool is_half, double count = 1) {
  const double rate = is_half ? kTensorCoreOperations : kFloatOperations;
  return std::max(kShortestWorkNs + static_cast<uint64_t>(count * 2 * m * n * k / rate),
                  of_bytes(count * (m * k + k * n + m * n) * (is_half ? 2 : 4)));
}

}  // namespace standin::cost
