// The stand-in cuBLAS and cuBLASLt: matrix products in float, half and bfloat16.

#include <library_types.h>

#include <cstddef>
#include <cstring>

#include "tests/cuda/runtime/library.h"

using namespace standin;
using namespace standin::runtime;

namespace {

using Handle = LibraryHandle;
using Data = const void*;

struct Product {
  bool transposes_a = false;
  bool transposes_b = false;
  double m = 0;
  double n = 0;
  double k = 0;
  cudaDataType type = CUDA_R_32F;
  double count = 1;
};

struct Layout {
  cudaDataType type = CUDA_R_32F;
  double rows = 0;
  double columns = 0;
  int32_t count = 1;
};

struct Operation {
  int32_t transposes_a = 0;
  int32_t transposes_b = 0;
};

struct Preference {};

struct Heuristic {
  uint64_t algorithm[8];
  size_t workspace_bytes;
  Status state;
  float waves;
  int reserved[4];
};

// From cublasLt.h.
constexpr int kTransposeA = 3;
constexpr int kTransposeB = 4;
constexpr int kBatchCount = 5;

Status multiply(const Product& p, CUstream stream) {
#define FLOAT_KERNEL(order)                                                          \
  "sm80_xmma_gemm_f32f32_f32f32_f32_" order                                          \
  "_n_tilesize128x128x8_stage3_warpsize2x2x1_ffma_aligna4_alignc4_execute_kernel__5" \
  "x_cublas"
#define HALF_KERNEL(order) "nvjet_tst_128x128_64x6_2x1_v_bz_" order "T"
  static constexpr const char* kNames[2][2][2] = {
      {{FLOAT_KERNEL("nn"), FLOAT_KERNEL("nt")}, {FLOAT_KERNEL("tn"), FLOAT_KERNEL("tt")}},
      {{HALF_KERNEL("NN"), HALF_KERNEL("NT")}, {HALF_KERNEL("TN"), HALF_KERNEL("TT")}}};
  const bool is_half = p.type == CUDA_R_16F || p.type == CUDA_R_16BF;
  spend_host_time();
  return launch_library_kernel(kNames[is_half][p.transposes_a][p.transposes_b],
                               cost::of_matmul(p.m, p.n, p.k, is_half, p.count), stream);
}

Status multiply(const Handle* handle, int transposes_a, int transposes_b, double m, double n,
                double k, cudaDataType type, double count = 1) {
  return multiply({transposes_a != 0, transposes_b != 0, m, n, k, type, count}, handle->stream);
}

}  // namespace

extern "C" {

Status cublasCreate_v2(Handle** handle) { return create(handle); }
Status cublasDestroy_v2(Handle* handle) { return destroy(handle); }
Status cublasSetWorkspace_v2() { return 0; }
Status cublasSetSmCountTarget() { return 0; }
Status cublasSetStream_v2(Handle* handle, CUstream to) { return answer(&handle->stream, to); }
Status cublasSetMathMode(Handle* handle, int mode) { return answer(&handle->math_mode, mode); }
Status cublasGetMathMode(Handle* handle, int* mode) { return answer(mode, handle->math_mode); }

Status cublasSetPointerMode_v2(Handle* handle, int mode) {
  return answer(&handle->pointer_mode, mode);
}

Status cublasGetPointerMode_v2(Handle* handle, int* mode) {
  return answer(mode, handle->pointer_mode);
}

Status cublasSgemm_v2(Handle* handle, int transposes_a, int transposes_b, int m, int n, int k) {
  return multiply(handle, transposes_a, transposes_b, m, n, k, CUDA_R_32F);
}

Status cublasGemmEx(Handle* handle, int transposes_a, int transposes_b, int m, int n, int k,
                    Data /*alpha*/, Data /*a*/, cudaDataType type) {
  return multiply(handle, transposes_a, transposes_b, m, n, k, type);
}

Status cublasSgemmEx(Handle* handle, int transposes_a, int transposes_b, int m, int n, int k,
                     Data /*alpha*/, Data /*a*/, cudaDataType type) {
  return multiply(handle, transposes_a, transposes_b, m, n, k, type);
}

Status cublasGemmStridedBatchedEx(Handle* handle, int transposes_a, int transposes_b, int m, int n,
                                  int k, Data /*alpha*/, Data /*a*/, cudaDataType type, int /*lda*/,
                                  int64_t /*stride*/, Data /*b*/, int /*type*/, int /*ldb*/,
                                  int64_t /*stride*/, Data /*beta*/, Data /*c*/, int /*type*/,
                                  int /*ldc*/, int64_t /*stride*/, int count) {
  return multiply(handle, transposes_a, transposes_b, m, n, k, type, count);
}

Status cublasSgemv_v2(Handle* handle, int transposes, int m, int n) {
  return multiply(handle, transposes, 0, m, 1, n, CUDA_R_32F);
}

Status cublasSdot_v2(Handle* handle, int n) { return multiply(handle, 1, 0, 1, 1, n, CUDA_R_32F); }

Status cublasLtMatmulDescCreate(Operation** operation) { return create(operation); }
Status cublasLtMatmulDescDestroy(Operation* operation) { return destroy(operation); }

Status cublasLtMatmulDescSetAttribute(Operation* operation, int attribute, Data value) {
  if (attribute == kTransposeA) std::memcpy(&operation->transposes_a, value, sizeof(int32_t));
  if (attribute == kTransposeB) std::memcpy(&operation->transposes_b, value, sizeof(int32_t));
  return 0;
}

Status cublasLtMatrixLayoutCreate(Layout** layout, cudaDataType type, uint64_t rows,
                                  uint64_t columns) {
  return answer(layout, new Layout{type, static_cast<double>(rows), static_cast<double>(columns)});
}

Status cublasLtMatrixLayoutDestroy(Layout* layout) { return destroy(layout); }

Status cublasLtMatrixLayoutSetAttribute(Layout* layout, int attribute, Data value) {
  if (attribute == kBatchCount) std::memcpy(&layout->count, value, sizeof(int32_t));
  return 0;
}

Status cublasLtMatmulPreferenceCreate(Preference** preference) { return create(preference); }
Status cublasLtMatmulPreferenceDestroy(Preference* preference) { return destroy(preference); }
Status cublasLtMatmulPreferenceSetAttribute() { return 0; }

Status cublasLtMatmulAlgoGetHeuristic(Handle* /*handle*/, Operation* /*operation*/, Layout* /*a*/,
                                      Layout* /*b*/, Layout* /*c*/, Layout* /*d*/,
                                      Preference* /*preference*/, int /*most*/, Heuristic* results,
                                      int* count) {
  *results = {};
  return answer(count, 1);
}

Status cublasLtMatmul(Handle* /*handle*/, Operation* operation, Data /*alpha*/, Data /*a*/,
                      Layout* a, Data /*b*/, Layout* /*b*/, Data /*beta*/, Data /*c*/,
                      Layout* /*c*/, Data /*d*/, Layout* d, Data /*algorithm*/, Data /*workspace*/,
                      size_t /*workspace_bytes*/, CUstream stream) {
  const double k = operation->transposes_a != 0 ? a->rows : a->columns;
  return multiply({operation->transposes_a != 0, operation->transposes_b != 0, d->rows, d->columns,
                   k, a->type, static_cast<double>(d->count)},
                  stream);
}

}  // extern "C"
