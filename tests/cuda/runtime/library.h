#pragma once

// What the stand-ins of cuBLAS and cuDNN share. Their headers are not at hand, so their functions
// are declared with plain types, and end with the last parameter that matters here.

#include <cstdint>

#include "tests/cuda/runtime/costs.h"

struct CUstream_st;

namespace standin::runtime {

// Each library's 0 is success.
using Status = int;

struct LibraryHandle {
  CUstream_st* stream = nullptr;
  int math_mode = 0;
  int pointer_mode = 0;
};

// `name` must be a literal.
Status launch_library_kernel(const char* name, uint64_t duration_ns, CUstream_st* stream);
void spend_host_time(uint64_t ns = cost::kLibraryCallNs);

template <typename T>
Status answer(T* out, T value) {
  *out = value;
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
