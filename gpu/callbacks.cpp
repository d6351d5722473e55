#include "gpu/callbacks.h"

#include <cupti_driver_cbid.h>

#include <bit>
#include <cerrno>

#include "gpu/activity.h"
#include "gpu/cubins.h"
#include "gpu/cupti_api.h"
#include "gpu/devices.h"
#include "gpu/outbox.h"
#include "gpu/pc_sampling.h"
#include "gpu/settings.h"

namespace sprof::gpu {
namespace {

enum class Call : uint8_t {
  kOther,
  kLaunch,  // Its first parameter is the function or the graph.
  kLaunchEx,
  kTransfer,  // Its third parameter is the size.
  kPeerCopy,  // Its fifth is.
  kBeginCapture,
  kEndCapture,
};

// Runtime calls pass through these. Each has a twin for per-thread default streams.
constexpr auto kCalls = [] {
  std::array<Call, 1024> calls{};
#define SPROF_CALL(name, twin, call) \
  calls[CUPTI_DRIVER_TRACE_CBID_##name] = calls[CUPTI_DRIVER_TRACE_CBID_##name##twin] = Call::call
  SPROF_CALL(cuLaunchKernel, _ptsz, kLaunch);
  SPROF_CALL(cuLaunchCooperativeKernel, _ptsz, kLaunch);
  SPROF_CALL(cuGraphLaunch, _ptsz, kLaunch);
  SPROF_CALL(cuLaunchKernelEx, _ptsz, kLaunchEx);
  SPROF_CALL(cuMemcpy, _ptds, kTransfer);
  SPROF_CALL(cuMemcpyHtoD_v2, _ptds, kTransfer);
  SPROF_CALL(cuMemcpyDtoH_v2, _ptds, kTransfer);
  SPROF_CALL(cuMemcpyDtoD_v2, _ptds, kTransfer);
  SPROF_CALL(cuMemsetD8_v2, _ptds, kTransfer);
  SPROF_CALL(cuMemsetD32_v2, _ptds, kTransfer);
  SPROF_CALL(cuMemcpyAsync, _ptsz, kTransfer);
  SPROF_CALL(cuMemcpyHtoDAsync_v2, _ptsz, kTransfer);
  SPROF_CALL(cuMemcpyDtoHAsync_v2, _ptsz, kTransfer);
  SPROF_CALL(cuMemcpyDtoDAsync_v2, _ptsz, kTransfer);
  SPROF_CALL(cuMemcpyPeerAsync, _ptsz, kPeerCopy);
  SPROF_CALL(cuMemsetD8Async, _ptsz, kTransfer);
  SPROF_CALL(cuMemsetD32Async, _ptsz, kTransfer);
  SPROF_CALL(cuStreamBeginCapture_v2, _ptsz, kBeginCapture);
  SPROF_CALL(cuStreamEndCapture, _ptsz, kEndCapture);
#undef SPROF_CALL
  return calls;
}();

constinit CUpti_SubscriberHandle g_subscriber = nullptr;
constinit std::atomic<int> g_captures = 0;

bool is_transfer(Call call) { return call == Call::kTransfer || call == Call::kPeerCopy; }

// Launches with one key are expected to take about as long.
uint64_t key_of(Call call, CUpti_CallbackId id, const CUpti_CallbackData& data) {
  const void* parameters = data.functionParams;
  if (is_transfer(call)) {
    const size_t offset = call == Call::kPeerCopy ? 32 : 16;
    return id << 8 |
           (parameters != nullptr ? std::bit_width(load<uint64_t>(parameters, offset)) : 0);
  }
  const uint64_t handle =
      parameters != nullptr ? load<uint64_t>(parameters, call == Call::kLaunchEx ? 8 : 0) : 0;
  return handle != 0 ? handle : address_of(data.symbolName) + 1;
}

void on_driver_call(CUpti_CallbackId id, const CUpti_CallbackData& data) {
  const Call call = id < kCalls.size() ? kCalls[id] : Call::kOther;
  if (data.callbackSite != CUPTI_API_ENTER || call == Call::kOther) return;
  if (call == Call::kBeginCapture) return static_cast<void>(g_captures.fetch_add(1));
  if (call == Call::kEndCapture) {
    if (g_captures.fetch_sub(1) <= 0) g_captures.store(0);
    return;
  }
  // A launch that is captured into a graph yields no record.
  if (!is_transfer(call) && g_captures.load(std::memory_order_relaxed) <= 0) {
    note_launch(data.correlationId);
  }
  if (g_launch_sampler.draw(key_of(call, id, data), data.correlationId)) {
    agent_link().capture_launch(data.correlationId);
  }
}

void on_context_created(CUcontext context) {
  uint32_t device = 0;
  if (!check(g_api.cuptiGetDeviceId(context, &device), "cuptiGetDeviceId", Problem::kPcFailed))
    return;
  note_device(device);
  if (!g_settings.samples_pcs || agent_link().state() == agent::LinkState::kStopped) return;
  start_pc_sampling(context, device);
  // Setting up PC sampling can switch them off, above all when it fails.
  if (g_settings.times_kernels && g_api.usable.load()) enable_tracing();
}

void on_resource(CUpti_CallbackId id, const CUpti_ResourceData& data) {
  const int saved_errno = errno;
  if (id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED) on_context_created(data.context);
  if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) stop_pc_sampling(data.context);
  note_modules_changed();
  if (id == CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING) note_module_change(data.context, true);
  if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED && is_sampling_pcs()) {
    const auto* module = static_cast<const CUpti_ModuleResourceData*>(data.resourceDescriptor);
    if (module != nullptr && module->pCubin != nullptr) {
      save_cubin(text_bytes({module->pCubin, module->cubinSize}));
    }
    note_module_change(data.context, false);
  }
  errno = saved_errno;
}

void on_fatal_error(const CUpti_StateData* state) {
  g_api.usable.store(false);
  const char* message = state != nullptr ? state->notification.message : nullptr;
  report(Problem::kFatalError, 0, message != nullptr ? message : "no reason given");
}

void CUPTIAPI on_callback(void* /*unused*/, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                          const void* data) {
  if (!g_api.usable.load(std::memory_order_relaxed)) return;
  if (domain == CUPTI_CB_DOMAIN_DRIVER_API) {
    on_driver_call(id, *static_cast<const CUpti_CallbackData*>(data));
  } else if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
    on_resource(id, *static_cast<const CUpti_ResourceData*>(data));
  } else if (domain == CUPTI_CB_DOMAIN_STATE && id == CUPTI_CBID_STATE_FATAL_ERROR) {
    on_fatal_error(static_cast<const CUpti_StateData*>(data));
  }
}

void set_launch_callbacks(uint32_t enabled) {
  for (uint32_t id = 0; id < kCalls.size(); ++id) {
    if (kCalls[id] != Call::kOther) {
      g_api.cuptiEnableCallback(enabled, g_subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
    }
  }
}

}  // namespace

bool subscribe() noexcept {
  const CUptiResult result = g_api.cuptiSubscribe(&g_subscriber, on_callback, nullptr);
  // Under another subscriber, not one more call may be made.
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
    report(Problem::kOtherSubscriber);
    return false;
  }
  g_api.usable.store(true);
  g_api.usable.store(check(result, "cuptiSubscribe", Problem::kStartFailed));
  return g_api.usable.load();
}

bool enable_callbacks() noexcept {
  g_api.cuptiEnableCallback(1, g_subscriber, CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR);
  for (const CUpti_CallbackId id :
       {CUPTI_CBID_RESOURCE_CONTEXT_CREATED, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
        CUPTI_CBID_RESOURCE_MODULE_LOADED, CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING}) {
    if (!check(g_api.cuptiEnableCallback(1, g_subscriber, CUPTI_CB_DOMAIN_RESOURCE, id),
               "cuptiEnableCallback", Problem::kStartFailed)) {
      return false;
    }
  }
  if (g_settings.takes_stacks) set_launch_callbacks(1);
  return true;
}

void disable_launch_callbacks() noexcept { set_launch_callbacks(0); }

void unsubscribe() noexcept {
  if (g_api.usable.exchange(false)) g_api.cuptiUnsubscribe(g_subscriber);
}

}  // namespace sprof::gpu
