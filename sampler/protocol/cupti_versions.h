// Values of cuptiGetVersion.
#pragma once

#include <cstdint>

namespace sprof::gpu {

constexpr uint32_t kCuda121 = 18;
constexpr uint32_t kCuda124 = 22;
constexpr uint32_t kCuda128 = 26;
constexpr uint32_t kCuda129 = 27;
// It can crash in a flush, and deadlock when kernel records are disabled. Update 1 mends both.
constexpr uint32_t kCuda130 = 130000;

}  // namespace sprof::gpu
