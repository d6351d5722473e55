// The stand-in driver's streams, launches, copies, sets, graphs and events.

#include "tests/cuda/driver.h"

#undef cuEventElapsedTime

namespace standin {
namespace {

constexpr size_t kLaunchQueueDepth = 1024;

CUstream resolve(CUstream stream) {
  return stream != nullptr ? stream : &this_thread().current->streams.front();
}

// The caller waits while the queue is full.
void enqueue(const Work& work, CUstream stream) {
  for (;;) {
    Lock held = lock();
    const uint64_t now = now_ns();
    retire(stream, now);
    if (stream->in_flight.size() < kLaunchQueueDepth) return submit(work, stream, now);
    const uint64_t room_at = stream->in_flight.front().end();
    held.unlock();
    spin_until(room_at);
  }
}

// A kernel's one argument is how many nanoseconds it runs for.
CUresult launch(CUpti_CallbackId id, const char* call, const void* parameters, CUfunction kernel,
                CUstream stream, void** arguments) {
  return traced(id, call, parameters, kernel, [&](uint32_t correlation_id) {
    if (const int64_t cost = machine().settings.launch_cost_ns) spin_until(now_ns() + cost);
    enqueue({.function = kernel->function,
             .duration_ns = *static_cast<const uint64_t*>(arguments[0]),
             .totals = kernel->function->totals,
             .correlation_id = correlation_id},
            resolve(stream));
  });
}

CUresult launch_graph(CUpti_CallbackId id, const char* call, CUgraphExec exec, CUstream stream) {
  const cuGraphLaunch_params parameters{exec, stream};
  return traced(id, call, &parameters, nullptr, [&](uint32_t correlation_id) {
    const auto* graph = reinterpret_cast<CUgraph>(exec);
    uint64_t node_id = uint64_t{graph->id} << 32;
    for (Work node : graph->nodes) {
      node.correlation_id = correlation_id;
      node.graph_id = graph->id;
      node.graph_node_id = node_id++;
      enqueue(node, resolve(stream));
    }
  });
}

struct Transfer {
  CUpti_ActivityKind kind;
  CUpti_ActivityMemcpyKind copy_kind;
  const char* name;
};
constexpr Transfer kToDevice{CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_MEMCPY_KIND_HTOD, "HtoD"};
constexpr Transfer kToHost{CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_MEMCPY_KIND_DTOH, "DtoH"};
constexpr Transfer kOnDevice{CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_MEMCPY_KIND_DTOD, "DtoD"};
constexpr Transfer kToPeer{CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_MEMCPY_KIND_PTOP, "PtoP"};
constexpr Transfer kSet{CUPTI_ACTIVITY_KIND_MEMSET, CUPTI_ACTIVITY_MEMCPY_KIND_UNKNOWN, "set"};

enum class Wait { kNo, kYes };

// No memory is touched, and each byte takes a nanosecond.
void enqueue_transfer(const Transfer& what, size_t bytes, CUstream stream,
                      uint32_t correlation_id) {
  Lock held = lock();
  WorkTotals& totals = machine().truth.devices[this_thread().current->device].transfers[what.name];
  held.unlock();
  enqueue({.kind = what.kind,
           .copy_kind = what.copy_kind,
           .bytes = bytes,
           .duration_ns = bytes,
           .totals = &totals,
           .correlation_id = correlation_id},
          resolve(stream));
}

CUresult transfer(CUpti_CallbackId id, const char* call, const void* parameters,
                  const Transfer& what, size_t bytes, CUstream stream, Wait wait) {
  return traced(id, call, parameters, nullptr, [&](uint32_t correlation_id) {
    enqueue_transfer(what, bytes, stream, correlation_id);
    if (wait == Wait::kYes) wait_for(resolve(stream));
  });
}

}  // namespace

void wait_for(CUstream stream) {
  Lock held = lock();
  if (stream->capture != nullptr) violation("synchronized a stream during its capture");
  const uint64_t end = stream->free_at;
  held.unlock();
  spin_until(end);
  held.lock();
  retire(stream, end);
}

}  // namespace standin

using namespace standin;

#define DEFINE_LAUNCH(name)                                                              \
  CUresult name(CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,    \
                unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,   \
                CUstream stream, void** arguments, void** extra) {                       \
    const name##_params parameters{kernel,  grid_x, grid_y, grid_z,    block_x, block_y, \
                                   block_z, shared, stream, arguments, extra};           \
    return launch(CALL(name), &parameters, kernel, stream, arguments);                   \
  }

#define DEFINE_COOPERATIVE_LAUNCH(name)                                                \
  CUresult name(CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,  \
                unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared, \
                CUstream stream, void** arguments) {                                   \
    const name##_params parameters{kernel,  grid_x,  grid_y, grid_z, block_x,          \
                                   block_y, block_z, shared, stream, arguments};       \
    return launch(CALL(name), &parameters, kernel, stream, arguments);                 \
  }

#define DEFINE_EXTENDED_LAUNCH(name)                                                               \
  CUresult name(const CUlaunchConfig* config, CUfunction kernel, void** arguments, void** extra) { \
    const name##_params parameters{config, kernel, arguments, extra};                              \
    return launch(CALL(name), &parameters, kernel, config->hStream, arguments);                    \
  }

extern "C" {

DEFINE_LAUNCH(cuLaunchKernel)
DEFINE_LAUNCH(cuLaunchKernel_ptsz)
DEFINE_COOPERATIVE_LAUNCH(cuLaunchCooperativeKernel)
DEFINE_COOPERATIVE_LAUNCH(cuLaunchCooperativeKernel_ptsz)
DEFINE_EXTENDED_LAUNCH(cuLaunchKernelEx)
DEFINE_EXTENDED_LAUNCH(cuLaunchKernelEx_ptsz)

CUresult cuGraphLaunch(CUgraphExec graph, CUstream stream) {
  return launch_graph(CALL(cuGraphLaunch), graph, stream);
}

CUresult cuGraphLaunch_ptsz(CUgraphExec graph, CUstream stream) {
  return launch_graph(CALL(cuGraphLaunch_ptsz), graph, stream);
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  const cuMemcpyHtoDAsync_v2_params parameters{to, from, bytes, stream};
  return transfer(CALL(cuMemcpyHtoDAsync_v2), &parameters, kToDevice, bytes, stream, Wait::kNo);
}

CUresult cuMemcpyDtoHAsync_v2(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  const cuMemcpyDtoHAsync_v2_params parameters{to, from, bytes, stream};
  return transfer(CALL(cuMemcpyDtoHAsync_v2), &parameters, kToHost, bytes, stream, Wait::kNo);
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  const cuMemcpyDtoDAsync_v2_params parameters{to, from, bytes, stream};
  return transfer(CALL(cuMemcpyDtoDAsync_v2), &parameters, kOnDevice, bytes, stream, Wait::kNo);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                           CUcontext from_context, size_t bytes, CUstream stream) {
  const cuMemcpyPeerAsync_params parameters{to, to_context, from, from_context, bytes, stream};
  return transfer(CALL(cuMemcpyPeerAsync), &parameters, kToPeer, bytes, stream, Wait::kNo);
}

CUresult cuMemcpyDtoH_v2(void* to, CUdeviceptr from, size_t bytes) {
  const cuMemcpyDtoH_v2_params parameters{to, from, bytes};
  return transfer(CALL(cuMemcpyDtoH_v2), &parameters, kToHost, bytes, nullptr, Wait::kYes);
}

CUresult cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D* copy, CUstream stream) {
  const cuMemcpy2DAsync_v2_params parameters{copy, stream};
  return transfer(CALL(cuMemcpy2DAsync_v2), &parameters, kOnDevice,
                  copy->WidthInBytes * copy->Height, stream, Wait::kNo);
}

CUresult cuMemcpy3DAsync_v2(const CUDA_MEMCPY3D* copy, CUstream stream) {
  const cuMemcpy3DAsync_v2_params parameters{copy, stream};
  return transfer(CALL(cuMemcpy3DAsync_v2), &parameters, kOnDevice,
                  copy->WidthInBytes * copy->Height * copy->Depth, stream, Wait::kNo);
}

// Each copy has a record of its own, with the call's id.
CUresult cuMemcpyBatchAsync_v2(CUdeviceptr* /*to*/, CUdeviceptr* /*from*/, size_t* sizes,
                               size_t count, CUmemcpyAttributes* /*attributes*/,
                               size_t* /*indexes*/, size_t /*attribute_count*/, CUstream stream) {
  return traced(CALL(cuMemcpyBatchAsync_v2), nullptr, nullptr, [&](uint32_t correlation_id) {
    for (size_t i = 0; i < count; ++i)
      enqueue_transfer(kToDevice, sizes[i], stream, correlation_id);
  });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  if (const CUresult result = check_ready(__func__)) return result;
  std::swap(*mode, this_thread().capture_mode);
  return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
  const cuMemsetD8Async_params parameters{to, value, bytes, stream};
  return transfer(CALL(cuMemsetD8Async), &parameters, kSet, bytes, stream, Wait::kNo);
}

CUresult cuStreamSynchronize(CUstream stream) {
  const cuStreamSynchronize_params parameters{stream};
  return traced(CALL(cuStreamSynchronize), &parameters, nullptr,
                [&](uint32_t) { wait_for(resolve(stream)); });
}

CUresult cuCtxSynchronize() {
  return traced(CALL(cuCtxSynchronize), nullptr, nullptr, [](uint32_t) {
    for (CUstream_st& stream : this_thread().current->streams) wait_for(&stream);
  });
}

CUresult cuStreamCreate(CUstream* stream, unsigned /*flags*/) {
  if (const CUresult result = check_context(__func__)) return result;
  const Lock held = lock();
  CUcontext context = this_thread().current;
  *stream = &context->streams.emplace_back();
  (*stream)->context = context;
  (*stream)->id = context->streams.size();
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent* event, unsigned /*flags*/) {
  *event = new CUevent_st;
  return check_context(__func__);
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  if (const CUresult result = check_context(__func__)) return result;
  const Lock held = lock();
  event->time = std::max(now_ns(), resolve(stream)->free_at);
  return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent first, CUevent last) {
  if (last->time > now_ns()) return CUDA_ERROR_NOT_READY;
  *milliseconds = static_cast<float>(last->time - first->time) / 1e6F;
  return check_context(__func__);
}

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode) {
  if (stream == nullptr) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  const cuStreamBeginCapture_v2_params parameters{stream, mode};
  return traced(CALL(cuStreamBeginCapture_v2), &parameters, nullptr, [&](uint32_t) {
    const Lock held = lock();
    stream->capture = &machine().graphs.emplace_back();
    ++machine().captures;
    stream->capture->id = machine().graphs.size();
  });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  if (stream == nullptr || stream->capture == nullptr) return CUDA_ERROR_ILLEGAL_STATE;
  const cuStreamEndCapture_params parameters{stream, graph};
  return traced(CALL(cuStreamEndCapture), &parameters, nullptr, [&](uint32_t) {
    const Lock held = lock();
    --machine().captures;
    *graph = std::exchange(stream->capture, nullptr);
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* exec, CUgraph graph,
                                     unsigned long long /*flags*/) {
  *exec = reinterpret_cast<CUgraphExec>(graph);
  return check_context(__func__);
}

}  // extern "C"
