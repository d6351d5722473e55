// The stand-in runtime's streams, events and graphs.

#include "tests/cuda/machine.h"
#include "tests/cuda/runtime/runtime.h"

// The driver has the first version alone.
#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float* milliseconds, CUevent first, CUevent last);

using namespace standin;
using namespace standin::runtime;

namespace {

thread_local cudaStreamCaptureMode t_capture_mode = cudaStreamCaptureModeGlobal;

CUgraph capture_of(cudaStream_t stream) {
  const Lock held = lock();
  return driver_stream(stream) != nullptr ? stream->capture : nullptr;
}

}  // namespace

extern "C" {

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return forward(cuStreamCreate, stream, flags);
}

cudaError_t cudaStreamCreate(cudaStream_t* stream) { return cudaStreamCreateWithFlags(stream, 0); }

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int /*priority*/) {
  return cudaStreamCreateWithFlags(stream, flags);
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  *least = 0;
  *greatest = -5;
  return enter();
}

cudaError_t cudaStreamGetPriority(cudaStream_t /*stream*/, int* priority) {
  *priority = 0;
  return enter();
}

// The driver never frees a stream or a graph.
cudaError_t cudaStreamDestroy(cudaStream_t /*stream*/) { return enter(); }
cudaError_t cudaGraphDestroy(cudaGraph_t /*graph*/) { return enter(); }
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t /*graph*/) { return enter(); }

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return forward(cuStreamSynchronize, driver_stream(stream));
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return forward(cuStreamQuery, driver_stream(stream));
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  return forward(cuStreamWaitEvent, driver_stream(stream), event, flags);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return forward(cuEventCreate, event, flags);
}

cudaError_t cudaEventCreate(cudaEvent_t* event) { return cudaEventCreateWithFlags(event, 0); }
cudaError_t cudaEventDestroy(cudaEvent_t event) { return forward(cuEventDestroy, event); }
cudaError_t cudaEventQuery(cudaEvent_t event) { return forward(cuEventQuery, event); }
cudaError_t cudaEventSynchronize(cudaEvent_t event) { return forward(cuEventSynchronize, event); }

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return forward(cuEventRecord, event, driver_stream(stream));
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned /*flags*/) {
  return cudaEventRecord(event, stream);
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t first, cudaEvent_t last) {
  return forward(cuEventElapsedTime, milliseconds, first, last);
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  std::swap(*mode, t_capture_mode);
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  return forward(cuStreamBeginCapture, driver_stream(stream),
                 static_cast<CUstreamCaptureMode>(mode));
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return forward(cuStreamEndCapture, driver_stream(stream), graph);
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  *status =
      capture_of(stream) != nullptr ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  return enter();
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                     unsigned long long* id, cudaGraph_t* graph,
                                     const cudaGraphNode_t** /*dependencies*/,
                                     const cudaGraphEdgeData** /*edges*/,
                                     size_t* dependency_count) {
  if (CUgraph capture = capture_of(stream)) {
    if (id != nullptr) *id = capture->id;
    if (graph != nullptr) *graph = capture;
    if (dependency_count != nullptr) *dependency_count = 0;
  }
  return cudaStreamIsCapturing(stream, status);
}

// It only counts them.
cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  *count = graph->nodes.size();
  return note(nodes == nullptr ? cudaSuccess : cudaErrorNotSupported);
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* exec, cudaGraph_t graph,
                                          unsigned long long flags) {
  return forward(cuGraphInstantiateWithFlags, exec, graph, flags);
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* exec, cudaGraph_t graph,
                                 unsigned long long flags) {
  return cudaGraphInstantiateWithFlags(exec, graph, flags);
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream) {
  return forward(cuGraphLaunch, graph, driver_stream(stream));
}

}  // extern "C"
