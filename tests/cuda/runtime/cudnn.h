#pragma once

// What the parts of the stand-in cuDNN share.

#include <cstddef>
#include <functional>
#include <numeric>
#include <vector>

#include "tests/cuda/runtime/library.h"

namespace standin::cudnn {

using runtime::answer;
using runtime::create;
using runtime::destroy;
using runtime::Status;
using Handle = runtime::LibraryHandle;
using Data = const void*;

// From cudnn_graph.h.
enum DataType : int { kFloat = 0, kDouble = 1, kHalf = 2, kBfloat16 = 9 };
constexpr Status kNotSupported = 3000;

constexpr size_t size_of(DataType type) { return type == kFloat ? 4 : type == kDouble ? 8 : 2; }

struct Tensor {
  DataType type = kFloat;
  std::vector<int> sizes;

  [[nodiscard]] double bytes() const {
    return std::accumulate(sizes.begin(), sizes.end(), 1.0 * size_of(type), std::multiplies());
  }
};

static inline Status launch(const Handle* handle, const char* kernel, uint64_t duration_ns) {
  return runtime::launch_library_kernel(kernel, duration_ns, handle->stream);
}

}  // namespace standin::cudnn
