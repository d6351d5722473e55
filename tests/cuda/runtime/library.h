#pragma once

// What the stand-ins of cuBLAS and cuDNN share. Their headers are not at hand, so their functions
// are declared with plain types, and end with the last parameter that matters here.

#include <cstdint>
#include <utility>

#include "base/clock.h"
#include "tests/cuda/runtime/costs.h"
#include "tests/cuda/runtime/runtime.h"

namespace standin::runtime {

// Each library's 0 is success.
using Status = int;

struct LibraryHandle {
  CUstream stream = nullptr;
  int math_mode = 0;
  int pointer_mode = 0;
};

// These two are static, so that their frames are the calling library's and have no names.

static inline void spend_host_time(uint64_t ns = cost::kLibraryCallNs) {
  for (const uint64_t end = sprof::monotonic_ns() + ns; sprof::monotonic_ns() < end;) {
  }
}

// Like a real one, it has a grid that grows with its work.
static inline Status launch_library_kernel(const char* name, uint64_t duration_ns,
                                           CUstream stream) {
  constexpr Status kNotInitialized = 1;
  CUfunction kernel = load_library_kernel(name);
  if (kernel == nullptr) return kNotInitialized;
  const auto blocks = static_cast<unsigned>(1 + (duration_ns - cost::kShortestWorkNs) / 100);
  void* arguments[] = {&duration_ns};
  return cuLaunchKernel(kernel, blocks, 1, 1, 256, 1, 1, 0, driver_stream(stream), arguments,
                        nullptr);
}

template <typename T>
Status answer(T* out, T value) {
  *out = std::move(value);
  return 0;
}

template <typename T>
Status create(T** out) {
  return answer(out, new T);
}

template <typename T>
Status destroy(T* object) {
  delete object;
  return 0;
}

}  // namespace standin::runtime
