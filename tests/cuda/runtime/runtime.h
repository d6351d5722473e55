#pragma once

// What the parts of the stand-in runtime share.

#include <cuda.h>
#include <cuda_runtime_api.h>

namespace standin::runtime {

// Keeps an error for cudaGetLastError(). The driver's errors have the runtime's numbers.
cudaError_t note(cudaError_t error);
inline cudaError_t note(CUresult result) { return note(static_cast<cudaError_t>(result)); }

// Initializes the driver and makes the thread's device current, if need be.
cudaError_t enter();
int current_device();

// Makes a driver call in the thread's context.
template <typename Call, typename... Arguments>
cudaError_t forward(Call call, Arguments... arguments) {
  const cudaError_t error = enter();
  return error != cudaSuccess ? error : note(call(arguments...));
}

// The driver has one default stream.
inline CUstream driver_stream(cudaStream_t stream) {
  return stream == cudaStreamLegacy || stream == cudaStreamPerThread ? nullptr : stream;
}

// For the thread's device; null if it has none. `name` must be a literal.
CUfunction load_library_kernel(const char* name);

// Whether the thread's latest kernel was that of Tensor.all().
bool just_reduced_with_and();

}  // namespace standin::runtime
