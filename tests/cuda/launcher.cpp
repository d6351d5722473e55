// Stands where a framework does, between Python and the driver.

#include <cuda.h>

#include <cstdint>

// Launches the kernels in turn, `launches` times in all.
extern "C" CUresult launch_many(const CUfunction* kernels, size_t kernel_count, CUstream stream,
                                uint64_t launches, uint64_t duration_ns) {
  void* arguments[] = {&duration_ns};
  for (size_t next = 0; launches > 0; --launches) {
    const CUresult result =
        cuLaunchKernel(kernels[next], 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr);
    if (result != CUDA_SUCCESS) return result;
    if (++next == kernel_count) next = 0;
  }
  return CUDA_SUCCESS;
}
