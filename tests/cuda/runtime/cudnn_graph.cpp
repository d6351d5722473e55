// The stand-in cuDNN's graphs, through which PyTorch runs convolutions and attention. A descriptor
// keeps only sizes, and every graph has one engine, which launches one kernel.

#include <map>

#include "tests/cuda/runtime/cudnn.h"

using namespace standin;
using namespace standin::cudnn;

namespace {

// From cudnn_graph.h.
enum Attribute : int {
  kHeuristicsResults = 202,
  kConfigurationEngine = 300,
  kEngineCount = 802,
  kTensorType = 901,
  kTensorSizes = 902,
};
enum AttributeType : int { kInt64 = 3, kDescriptors = 15, kInt32 = 23 };

// An operation is told by the attributes that hold its two tensors.
struct Operation {
  int weights;
  int output;
  const char* kernel;
};

#define CONVOLUTION(pass)                                               \
  "sm90_xmma_" pass                                                     \
  "_implicit_gemm_f32f32_tf32f32_f32_nhwckrsc_nhwc_tilesize128x128x32_" \
  "warpgroupsize1x1x1_g1_execute_segment_k_off_kernel__5x_cudnn"
constexpr Operation kConvolutions[] = {{703, 705, CONVOLUTION("fprop")},
                                       {709, 711, CONVOLUTION("dgrad")},
                                       {715, 717, CONVOLUTION("wgrad")}};

// What a graph comes to. It is passed on to each descriptor that is built on it, as they may
// outlive it.
struct Plan {
  const char* kernel = nullptr;
  uint64_t duration_ns = 0;
};

struct Descriptor {
  Tensor tensor;
  std::map<int, Tensor> operands;  // By attribute.
  Plan plan;
};

Plan plan_of(const Descriptor& operation) {
  const std::map<int, Tensor>& operands = operation.operands;
  for (const auto& [weights_at, output_at, kernel] : kConvolutions) {
    if (!operands.contains(weights_at) || !operands.contains(output_at)) continue;
    const Tensor& weights = operands.at(weights_at);
    const double channels = weights.sizes[0];
    const double per_channel = size_of(weights.type) * channels;
    return {kernel, cost::of_matmul(operands.at(output_at).bytes() / per_channel, channels,
                                    weights.bytes() / per_channel, size_of(weights.type) == 2)};
  }
  double bytes = 0;
  for (const auto& [attribute, tensor] : operands) bytes += tensor.bytes();
  return {"cudnn_generated_fort_native_sm90_knob_7_64x128x64_4x1x1_kernel0_0",
          cost::of_bytes(bytes)};
}

void take_in(Descriptor& descriptor, int attribute, const Descriptor& part) {
  if (!part.tensor.sizes.empty()) descriptor.operands[attribute] = part.tensor;
  if (part.plan.duration_ns > descriptor.plan.duration_ns) descriptor.plan = part.plan;
}

}  // namespace

extern "C" {

Status cudnnBackendCreateDescriptor(int /*type*/, Descriptor** out) { return create(out); }
Status cudnnBackendDestroyDescriptor(Descriptor* descriptor) { return destroy(descriptor); }

Status cudnnBackendSetAttribute(Descriptor* descriptor, int attribute, int type, int64_t count,
                                const void* values) {
  if (attribute == kTensorType) descriptor->tensor.type = *static_cast<const DataType*>(values);
  if (attribute == kTensorSizes) {
    const auto* sizes = static_cast<const int64_t*>(values);
    descriptor->tensor.sizes.assign(sizes, sizes + count);
  }
  for (int64_t i = 0; type == kDescriptors && i < count; ++i) {
    const Descriptor* part = static_cast<const Descriptor* const*>(values)[i];
    if (part != nullptr) take_in(*descriptor, attribute, *part);
  }
  return 0;
}

Status cudnnBackendFinalize(Descriptor* descriptor) {
  if (!descriptor->operands.empty()) descriptor->plan = plan_of(*descriptor);
  return 0;
}

// Lists, such as those of knobs and notes, are empty.
Status cudnnBackendGetAttribute(Descriptor* descriptor, int attribute, int type, int64_t most,
                                int64_t* count, void* values) {
  const bool is_part = attribute == kHeuristicsResults || attribute == kConfigurationEngine;
  if (count != nullptr) *count = is_part || type == kInt64 || type == kInt32 ? 1 : 0;
  if (most == 0 || values == nullptr) return 0;
  if (is_part) (*static_cast<Descriptor**>(values))->plan = descriptor->plan;
  if (type == kInt64) *static_cast<int64_t*>(values) = attribute == kEngineCount ? 1 : 0;
  if (type == kInt32) *static_cast<int32_t*>(values) = 0;
  return 0;
}

Status cudnnBackendExecute(Handle* handle, Descriptor* descriptor) {
  if (descriptor->plan.kernel == nullptr) return kNotSupported;
  runtime::spend_host_time();
  return launch(handle, descriptor->plan.kernel, descriptor->plan.duration_ns);
}

}  // extern "C"
