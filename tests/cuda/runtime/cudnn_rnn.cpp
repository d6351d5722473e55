// The stand-in cuDNN's recurrent networks.

#include "tests/cuda/runtime/cudnn.h"

using namespace standin;
using namespace standin::cudnn;

namespace {

struct Network {
  DataType type = kFloat;
  int gates = 1;
  int directions = 1;
  int inputs = 0;
  int hidden = 0;
  int outputs = 0;  // Fewer than `hidden` with a projection.
  int layers = 0;   // Each direction counts.

  [[nodiscard]] int inputs_of(int layer) const {
    return layer < directions ? inputs : outputs * directions;
  }

  // A layer has a matrix on its input for each gate, then one on its state for each, then any
  // projection, and then a bias for each matrix but the projection.
  [[nodiscard]] size_t elements_before(int layer, int matrix) const {
    const int on_input = std::min(matrix, gates);
    return size_t{1} * hidden * (on_input * inputs_of(layer) + (matrix - on_input) * outputs);
  }
  [[nodiscard]] int matrices() const { return 2 * gates + (outputs != hidden ? 1 : 0); }

  [[nodiscard]] size_t start_of(int layer) const {
    size_t elements = 0;
    for (int i = 0; i < layer; ++i) elements += elements_before(i, matrices()) + 2 * gates * hidden;
    return elements;
  }
};

struct Sequences {
  int length = 0;
  int batch = 0;
};

constexpr const char* kProduct =
    "sm80_xmma_gemm_f32f32_tf32f32_f32_tn_n_tilesize64x64x16_stage6_warpsize2x2x1_tensor16x8x8_"
    "execute_kernel__5x_cublas";

Status multiply(const Handle* handle, const Network& network, double m, double n, double k) {
  runtime::spend_host_time();
  return launch(handle, kProduct, cost::of_matmul(m, n, k, size_of(network.type) == 2));
}

// One product covers a layer's whole input. Then each step takes a product and the cell's kernel.
Status run(const Handle* handle, const Network& network, const Sequences& x, const char* cell) {
  const double width = network.gates * network.hidden;
  Status status = 0;
  for (int layer = 0; layer < network.layers; ++layer) {
    status |= multiply(handle, network, width, x.length * x.batch, network.inputs_of(layer));
    for (int step = 0; step < x.length; ++step) {
      status |= multiply(handle, network, width, x.batch, network.outputs);
      status |= launch(handle, cell, cost::of_bytes(3 * width * x.batch * size_of(network.type)));
    }
  }
  return status;
}

}  // namespace

extern "C" {

Status cudnnCreateRNNDescriptor(Network** network) { return create(network); }
Status cudnnDestroyRNNDescriptor(Network* network) { return destroy(network); }
Status cudnnCreateRNNDataDescriptor(Sequences** sequences) { return create(sequences); }
Status cudnnDestroyRNNDataDescriptor(Sequences* sequences) { return destroy(sequences); }

Status cudnnSetRNNDescriptor_v8(Network* network, int /*algorithm*/, int cell, int /*bias*/,
                                int is_bidirectional, int /*input_mode*/, DataType type,
                                DataType /*precision*/, int /*math*/, int inputs, int hidden,
                                int outputs, int layers) {
  constexpr int kGates[] = {1, 1, 4, 3};  // ReLU, tanh, LSTM and GRU.
  const int directions = 1 + is_bidirectional;
  return answer(network,
                {type, kGates[cell], directions, inputs, hidden, outputs, layers * directions});
}

Status cudnnSetRNNDataDescriptor(Sequences* sequences, DataType /*type*/, int /*layout*/,
                                 int length, int batch) {
  return answer(sequences, {length, batch});
}

Status cudnnGetRNNWeightSpaceSize(Handle* /*handle*/, Network* network, size_t* bytes) {
  return answer(bytes, network->start_of(network->layers) * size_of(network->type));
}

Status cudnnGetRNNWeightParams(Handle* /*handle*/, Network* network, int layer, size_t /*bytes*/,
                               char* weights, int index, Tensor* matrix, char** matrix_at,
                               Tensor* bias, char** bias_at) {
  const Network& n = *network;
  const auto address = [&](size_t at) {
    return weights + (n.start_of(layer) + at) * size_of(n.type);
  };
  const bool is_projection = index == 2 * n.gates;
  if (matrix != nullptr) {
    *matrix = {n.type, {1, n.hidden, index < n.gates ? n.inputs_of(layer) : n.outputs}};
    if (is_projection) std::swap(matrix->sizes[1], matrix->sizes[2]);
    *matrix_at = address(n.elements_before(layer, index));
  }
  if (bias != nullptr) {
    *bias = is_projection ? Tensor{} : Tensor{n.type, {1, n.hidden, 1}};
    *bias_at = is_projection ? nullptr
                             : address(n.elements_before(layer, n.matrices()) + index * n.hidden);
  }
  return 0;
}

Status cudnnGetRNNTempSpaceSizes(Handle* /*handle*/, Network* network, int /*mode*/, Sequences* x,
                                 size_t* workspace_bytes, size_t* reserve_bytes) {
  *workspace_bytes =
      size_of(network->type) * x->length * x->batch * network->gates * network->hidden;
  return reserve_bytes != nullptr ? answer(reserve_bytes, *workspace_bytes * network->layers) : 0;
}

Status cudnnRNNForward(Handle* handle, Network* network, int /*mode*/, Data /*lengths*/,
                       Sequences* x) {
  return run(handle, *network, *x, "_Z15elemWiseRNNcellIfffL14cudnnRNNMode_t2EEviiiiiPKT_");
}

Status cudnnRNNBackwardData_v8(Handle* handle, Network* network, Data /*lengths*/, Sequences* y) {
  return run(handle, *network, *y, "_Z20LSTM_elementWise_bp1IfffEviiPT_");
}

Status cudnnRNNBackwardWeights_v8(Handle* handle, Network* network, int /*mode*/, Data /*lengths*/,
                                  Sequences* x) {
  Status status = 0;
  for (int layer = 0; layer < network->layers; ++layer) {
    for (const int inputs : {network->inputs_of(layer), network->outputs}) {
      status |= multiply(handle, *network, network->gates * network->hidden, inputs,
                         x->length * x->batch);
    }
  }
  return status;
}

}  // extern "C"
