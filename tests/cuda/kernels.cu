// Kernels whose cubins the tests read. Tests find lines by the comments at their ends.

__device__ __forceinline__ float square(float x) {
  return x * x + 1.0F;  // line: square
}

__device__ __forceinline__ float polynomial(float x) {
  const float high = square(x + 2.0F);  // line: polynomial
  return high * x - 3.0F;
}

__device__ __noinline__ float outlined(const float* values, int count) {
  float sum = 0;
  for (int i = 0; i < count; ++i) sum += square(values[i]);  // line: outlined
  return sum;
}

__global__ void scale(float* values, float factor) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  const float value = values[i];  // line: load
  values[i] = value * factor;     // line: store
}

__global__ void nested(float* values) {
  const float value = values[threadIdx.x];
  values[threadIdx.x] = polynomial(value);  // line: nested
}

extern "C" __global__ void calling(float* values, int count) {
  values[threadIdx.x] = outlined(values, count);  // line: calling
}
