// The driver's functions that sprof has CUPTI tell it of. Runtime calls pass through them.
#pragma once

#include <cupti_driver_cbid.h>

#include <array>

#include "sampler/protocol/cupti_versions.h"

namespace sprof::gpu {

enum class Call : uint8_t {
  kOther,
  kLaunch,  // Its first parameter is the function, or for the next the graph.
  kGraphLaunch,
  kLaunchEx,
  kTransfer,        // Its third parameter is the size.
  kPeerCopy,        // Its fifth is.
  kShapedTransfer,  // 2D, 3D or a batch.
  kPin,             // Its parameters are where the address goes, and the size.
  kUnpin,
  kBeginCapture,
  kEndCapture,
  kSynchronize,  // A stream or an event.
  kSynchronizeAll,
  kUnload,  // It matters only to PC sampling.
};

// By callback id.
constexpr auto kCalls = [] {
  std::array<Call, 1024> calls{};
#define SPROF_CALL(name, call) calls[CUPTI_DRIVER_TRACE_CBID_##name] = Call::call
  // The twin is for per-thread default streams.
#define SPROF_TWINS(name, twin, call) SPROF_CALL(name, call), SPROF_CALL(name##twin, call)
  SPROF_TWINS(cuLaunchKernel, _ptsz, kLaunch);
  SPROF_TWINS(cuLaunchCooperativeKernel, _ptsz, kLaunch);
  SPROF_TWINS(cuGraphLaunch, _ptsz, kGraphLaunch);
  SPROF_TWINS(cuLaunchKernelEx, _ptsz, kLaunchEx);
  SPROF_TWINS(cuMemcpy, _ptds, kTransfer);
  SPROF_TWINS(cuMemcpyHtoD_v2, _ptds, kTransfer);
  SPROF_TWINS(cuMemcpyDtoH_v2, _ptds, kTransfer);
  SPROF_TWINS(cuMemcpyDtoD_v2, _ptds, kTransfer);
  SPROF_TWINS(cuMemsetD8_v2, _ptds, kTransfer);
  SPROF_TWINS(cuMemsetD16_v2, _ptds, kTransfer);
  SPROF_TWINS(cuMemsetD32_v2, _ptds, kTransfer);
  SPROF_TWINS(cuMemcpyAsync, _ptsz, kTransfer);
  SPROF_TWINS(cuMemcpyHtoDAsync_v2, _ptsz, kTransfer);
  SPROF_TWINS(cuMemcpyDtoHAsync_v2, _ptsz, kTransfer);
  SPROF_TWINS(cuMemcpyDtoDAsync_v2, _ptsz, kTransfer);
  SPROF_TWINS(cuMemsetD8Async, _ptsz, kTransfer);
  SPROF_TWINS(cuMemsetD16Async, _ptsz, kTransfer);
  SPROF_TWINS(cuMemsetD32Async, _ptsz, kTransfer);
  SPROF_TWINS(cuMemcpyPeer, _ptds, kPeerCopy);
  SPROF_TWINS(cuMemcpyPeerAsync, _ptsz, kPeerCopy);
  SPROF_TWINS(cuMemcpy2D_v2, _ptds, kShapedTransfer);
  SPROF_TWINS(cuMemcpy2DUnaligned_v2, _ptds, kShapedTransfer);
  SPROF_TWINS(cuMemcpy2DAsync_v2, _ptsz, kShapedTransfer);
  SPROF_TWINS(cuMemcpy3D_v2, _ptds, kShapedTransfer);
  SPROF_TWINS(cuMemcpy3DAsync_v2, _ptsz, kShapedTransfer);
  SPROF_TWINS(cuMemcpy3DPeer, _ptds, kShapedTransfer);
  SPROF_TWINS(cuMemcpy3DPeerAsync, _ptsz, kShapedTransfer);
  SPROF_TWINS(cuMemsetD2D8_v2, _ptds, kShapedTransfer);
  SPROF_TWINS(cuMemsetD2D16_v2, _ptds, kShapedTransfer);
  SPROF_TWINS(cuMemsetD2D32_v2, _ptds, kShapedTransfer);
  SPROF_TWINS(cuMemsetD2D8Async, _ptsz, kShapedTransfer);
  SPROF_TWINS(cuMemsetD2D16Async, _ptsz, kShapedTransfer);
  SPROF_TWINS(cuMemsetD2D32Async, _ptsz, kShapedTransfer);
  SPROF_CALL(cuMemHostAlloc, kPin);
  SPROF_CALL(cuMemAllocHost_v2, kPin);
  SPROF_CALL(cuMemFreeHost, kUnpin);
  SPROF_TWINS(cuStreamBeginCapture_v2, _ptsz, kBeginCapture);
  SPROF_TWINS(cuStreamBeginCaptureToGraph, _ptsz, kBeginCapture);
  SPROF_TWINS(cuStreamEndCapture, _ptsz, kEndCapture);
  SPROF_TWINS(cuStreamSynchronize, _ptsz, kSynchronize);
  SPROF_CALL(cuEventSynchronize, kSynchronize);
  SPROF_CALL(cuCtxSynchronize, kSynchronizeAll);
  SPROF_CALL(cuModuleUnload, kUnload);
  SPROF_CALL(cuLibraryUnload, kUnload);
#undef SPROF_TWINS
#undef SPROF_CALL
  // The oldest headers that sprof builds with lack these: cuMemcpyBatchAsync and
  // cuMemcpy3DBatchAsync with their twins, the same as _v2, and cuCtxSynchronize_v2.
  for (const size_t id : {776, 777, 778, 779, 796, 797, 798, 799})
    calls[id] = Call::kShapedTransfer;
  calls[800] = Call::kSynchronizeAll;
  return calls;
}();

// Ids are given out in order, so an older CUPTI knows only those below this.
[[nodiscard]] constexpr uint32_t count_of_calls(uint32_t version) {
  if (version < kCuda124) return 712;
  if (version < kCuda128) return 754;
  return version < kCuda130 ? 780 : 801;
}

}  // namespace sprof::gpu
