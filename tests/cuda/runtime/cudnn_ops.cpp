// The stand-in cuDNN's handles, tensors and batch normalization.

#include "tests/cuda/runtime/cudnn.h"

using namespace standin;
using namespace standin::cudnn;

namespace {

struct Dropout {};

Status normalize(const Handle* handle, const char* kernel, const Tensor* x, int passes) {
  runtime::spend_host_time();
  return launch(handle, kernel, cost::of_bytes(passes * x->bytes()));
}

}  // namespace

extern "C" {

Status cudnnCreate(Handle** handle) { return create(handle); }
Status cudnnDestroy(Handle* handle) { return destroy(handle); }
Status cudnnSetStream(Handle* handle, CUstream to) { return answer(&handle->stream, to); }
Status cudnnGetStream(Handle* handle, CUstream* out) { return answer(out, handle->stream); }

Status cudnnCreateTensorDescriptor(Tensor** tensor) { return create(tensor); }
Status cudnnDestroyTensorDescriptor(Tensor* tensor) { return destroy(tensor); }
Status cudnnCreateFilterDescriptor(Tensor** filter) { return create(filter); }
Status cudnnDestroyFilterDescriptor(Tensor* filter) { return destroy(filter); }

Status cudnnSetTensorNdDescriptor(Tensor* tensor, DataType type, int rank, const int* sizes) {
  return answer(tensor, {type, {sizes, sizes + rank}});
}

Status cudnnSetFilterNdDescriptor(Tensor* filter, DataType type, int /*format*/, int rank,
                                  const int* sizes) {
  return cudnnSetTensorNdDescriptor(filter, type, rank, sizes);
}

// The strides are those of a packed tensor.
Status cudnnGetTensorNdDescriptor(Tensor* tensor, int most, DataType* type, int* rank, int* sizes,
                                  int* strides) {
  *rank = static_cast<int>(tensor->sizes.size());
  for (int i = std::min(most, *rank) - 1, stride = 1; i >= 0; stride *= sizes[i--]) {
    sizes[i] = tensor->sizes[i];
    strides[i] = stride;
  }
  return answer(type, tensor->type);
}

Status cudnnCreateDropoutDescriptor(Dropout** dropout) { return create(dropout); }
Status cudnnDestroyDropoutDescriptor(Dropout* dropout) { return destroy(dropout); }
Status cudnnDropoutGetStatesSize(Handle* /*handle*/, size_t* bytes) {
  return answer(bytes, size_t{1} << 20);
}
Status cudnnSetDropoutDescriptor() { return 0; }
Status cudnnRestoreDropoutDescriptor() { return 0; }

Status cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(Handle*, int, int, Tensor*, Tensor*,
                                                                Tensor*, Tensor*, Data,
                                                                size_t* bytes) {
  return answer(bytes, size_t{0});
}

Status cudnnGetBatchNormalizationTrainingExReserveSpaceSize(Handle*, int, int, Data, Tensor*,
                                                            size_t* bytes) {
  return answer(bytes, size_t{0});
}

Status cudnnGetBatchNormalizationBackwardExWorkspaceSize(Handle*, int, int, Tensor*, Tensor*,
                                                         Tensor*, Tensor*, Tensor*, Tensor*, Data,
                                                         size_t* bytes) {
  return answer(bytes, size_t{0});
}

Status cudnnBatchNormalizationForwardInference(Handle* handle, int, Data, Data, Tensor* x) {
  return normalize(handle, "_ZN5cudnn26bn_fw_inf_1C11_kernel_NCHWIffLb1ELi1EEEvT0_", x, 2);
}

Status cudnnBatchNormalizationForwardTrainingEx(Handle* handle, int, int, Data, Data, Tensor* x) {
  return normalize(handle, "_ZN5cudnn25bn_fw_tr_1C11_kernel_NCHWIffiLi512ELb1ELi1EEEvT0_", x, 3);
}

Status cudnnBatchNormalizationBackwardEx(Handle* handle, int, int, Data, Data, Data, Data,
                                         Tensor* x) {
  return normalize(handle, "_ZN5cudnn21bn_bw_1C11_kernel_newIff6float2Li512ELb1ELi1EEEvT0_", x, 5);
}

}  // extern "C"
