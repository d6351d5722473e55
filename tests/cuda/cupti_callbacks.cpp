// The stand-in CUPTI's subscriber, callbacks, and the checks that every call shares.

#include <cupti_pcsampling.h>
#include <dlfcn.h>

#include <algorithm>
#include <array>

#include "base/clock.h"
#include "tests/cuda/control.h"
#include "tests/cuda/cupti_parts.h"

struct CUpti_Subscriber_st {
  std::atomic<CUpti_CallbackFunc> callback = nullptr;
  void* user_data = nullptr;
  std::array<std::array<std::atomic<bool>, 2048>, CUPTI_CB_DOMAIN_SIZE> enabled{};
};

namespace standin {
namespace {

// Another thread of the client may be in the middle of a round of calls at a fatal error.
constexpr uint64_t kFatalErrorGraceNs = 1'000'000'000;

struct State {
  CUpti_Subscriber_st subscriber;
  bool was_refused = false;
  bool is_jobs_turn = false;
  CUpti_TimestampCallbackFunc own_clock = nullptr;
  std::pair<uint64_t, uint64_t> own_clock_start;  // By now_ns() and by that.
  uint64_t finalized_at = 0;
  CUpti_ComputeCrcCallbackFunc compute_crc = nullptr;
  std::map<std::string, CUptiResult, std::less<>> failures;
};

State& state() {
  static auto* const instance = new State;
  return *instance;
}

void notify(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  CUpti_Subscriber_st& subscriber = state().subscriber;
  const CUpti_CallbackFunc callback = subscriber.callback;
  if (callback == nullptr || !subscriber.enabled[domain][id]) return;
  CUcontext before = this_thread().current;
  callback(subscriber.user_data, domain, id, data);
  if (this_thread().current != before) violation("a callback changed the current context");
}

void notify_resource(CUpti_CallbackId id, CUcontext context, void* descriptor = nullptr) {
  const CUpti_ResourceData data{context, {nullptr}, descriptor};
  this_thread().in_resource_callback = true;
  notify(CUPTI_CB_DOMAIN_RESOURCE, id, &data);
  this_thread().in_resource_callback = false;
}

void notify_module(CUpti_CallbackId id, CUmodule module) {
  CUpti_ModuleResourceData descriptor{module->id, module->cubin.size(), module->cubin.data()};
  notify_resource(id, module->context, &descriptor);
}

// Like the real one, it has 32 bits and looks at 28 bytes.
uint64_t weak_crc(const void* cubin, size_t size) {
  constexpr size_t kBytesSeen = 28;
  uint32_t crc = 17;
  for (size_t i = 0; i < kBytesSeen && !machine().settings.colliding_crcs; ++i) {
    crc = crc * 257 + static_cast<const uint8_t*>(cubin)[i * size / kBytesSeen];
  }
  return crc;
}

class Cupti final : public Tool {
 public:
  Cupti() { machine().tool = this; }

  void driver_call(CUpti_CallbackId id, CUpti_CallbackData& data) override {
    notify(CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
  }

  void context_created(CUcontext context) override {
    notify_resource(CUPTI_CBID_RESOURCE_CONTEXT_CREATED, context);
  }

  void context_ending(CUcontext context) override {
    notify_resource(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, context);
    const Lock held = lock();
    if (sampling::is_enabled(context) && state().finalized_at == 0) {
      violation("a context ended with PC sampling enabled");
    }
  }

  void module_loaded(CUmodule module) override {
    Lock held = lock();
    const auto compute_crc = machine().settings.ignore_crc_callback ? nullptr : state().compute_crc;
    module->crc = weak_crc(module->cubin.data(), module->cubin.size());
    sampling::module_changed(module->context);
    held.unlock();
    if (compute_crc != nullptr)
      compute_crc(module->cubin.data(), module->cubin.size(), &module->crc);
    notify_module(CUPTI_CBID_RESOURCE_MODULE_LOADED, module);
  }

  void module_unloading(CUmodule module) override {
    notify_module(CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING, module);
    const Lock held = lock();
    sampling::module_changed(module->context);
    if (state().finalized_at == 0) sampling::end_range(module->context);
  }

  void submitted(const Work& work, uint64_t now) override { activity::record(work, now); }
  void finished(const Work& work) override { sampling::observe(work); }
};

Cupti cupti;

// For the calls that need no subscriber.
CUptiResult admit_anyone(const char* call) {
  if (machine().forked) return reject(call, "called after fork", CUPTI_ERROR_NOT_INITIALIZED);
  if (state().was_refused) {
    return reject(call, "called though another client has CUPTI", CUPTI_ERROR_NOT_INITIALIZED);
  }
  if (state().finalized_at != 0) {
    if (now_ns() < state().finalized_at + kFatalErrorGraceNs) return CUPTI_ERROR_NOT_INITIALIZED;
    return reject(call, "called after a fatal error", CUPTI_ERROR_NOT_INITIALIZED);
  }
  if (std::string_view(call).starts_with("cuptiPCSampling"))
    ++machine().truth.counts["sampling_calls"];
  const auto failure = state().failures.find(std::string_view(call));
  return failure != state().failures.end() ? failure->second : CUPTI_SUCCESS;
}

bool is_sprofs_thread() {
  std::array<char, 16> name{};
  ::pthread_getname_np(::pthread_self(), name.data(), name.size());
  return std::string_view(name.data()) == "sprof-gpu";
}

// How many driver functions that version has callbacks for.
CUpti_CallbackId driver_call_count() {
  const int64_t version = machine().settings.version;
  if (version < kCupti12_4) return 712;
  if (version < kCupti12_8) return 754;
  return version < kCupti13_0 ? 780 : CUPTI_DRIVER_TRACE_CBID_SIZE;
}

CUptiResult check_subscriber(const char* call, CUpti_SubscriberHandle subscriber) {
  if (const CUptiResult result = admit(call)) return result;
  return subscriber == &state().subscriber ? CUPTI_SUCCESS : reject(call, "wrong subscriber");
}

CUptiResult describe_context(const char* call, CUcontext context, uint32_t* out, bool device) {
  const Lock held = lock();
  if (const CUptiResult result = admit(call)) return result;
  if (context == nullptr && device) context = this_thread().current;
  if (!is_alive(context)) return reject(call, "no such context", CUPTI_ERROR_INVALID_CONTEXT);
  if (out == nullptr) return reject(call, "null result");
  *out = device ? context->device : context->id;
  return CUPTI_SUCCESS;
}

}  // namespace

CUptiResult admit(const char* call) {
  if (const CUptiResult result = admit_anyone(call)) return result;
  if (state().is_jobs_turn && is_sprofs_thread()) violation("disturbed the job's own profiler");
  if (state().subscriber.callback != nullptr || state().is_jobs_turn) return CUPTI_SUCCESS;
  return reject(call, "called without cuptiSubscribe", CUPTI_ERROR_NOT_INITIALIZED);
}

CUptiResult reject(const char* call, const std::string& why, CUptiResult result) {
  violation(call + (": " + why));
  return result;
}

void note_client(const void* callback) {
  const char* injected = std::getenv("CUDA_INJECTION64_PATH");
  Dl_info place{};
  ::dladdr(callback, &place);
  state().is_jobs_turn |= injected == nullptr || place.dli_fname == nullptr ||
                          std::string_view(injected) != place.dli_fname;
}

bool is_jobs_turn() { return state().is_jobs_turn; }

uint64_t cupti_time(uint64_t ns) {
  if (state().own_clock != nullptr) {
    const auto [start_ns, start] = state().own_clock_start;
    const auto rate =
        static_cast<double>(state().own_clock() - start) / static_cast<double>(now_ns() - start_ns);
    return start +
           static_cast<int64_t>(rate * static_cast<double>(static_cast<int64_t>(ns - start_ns)));
  }
  static const uint64_t epoch = sprof::read_clock_ns(CLOCK_REALTIME) - now_ns();
  return epoch + ns + machine().settings.clock_shift_ns;
}

}  // namespace standin

using namespace standin;

extern "C" {

CUptiResult cuptiGetVersion(uint32_t* version) {
  if (version == nullptr) return reject(__func__, "null result");
  *version = machine().settings.version;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char** text) {
#define NAMED(name) \
  { name, #name }
  const std::map<CUptiResult, const char*> names = {
      NAMED(CUPTI_SUCCESS),
      NAMED(CUPTI_ERROR_INVALID_PARAMETER),
      NAMED(CUPTI_ERROR_INVALID_CONTEXT),
      NAMED(CUPTI_ERROR_INVALID_OPERATION),
      NAMED(CUPTI_ERROR_OUT_OF_MEMORY),
      NAMED(CUPTI_ERROR_HARDWARE),
      NAMED(CUPTI_ERROR_NOT_COMPATIBLE),
      NAMED(CUPTI_ERROR_NOT_INITIALIZED),
      NAMED(CUPTI_ERROR_HARDWARE_BUSY),
      NAMED(CUPTI_ERROR_NOT_SUPPORTED),
      NAMED(CUPTI_ERROR_INSUFFICIENT_PRIVILEGES),
      NAMED(CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED),
      NAMED(CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES),
      NAMED(CUPTI_ERROR_UNKNOWN)};
  if (text == nullptr || !names.contains(result)) return CUPTI_ERROR_INVALID_PARAMETER;
  *text = names.at(result);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(uint64_t* time) {
  const Lock held = lock();
  if (const CUptiResult result = admit_anyone(__func__)) return result;
  if (time == nullptr) return reject(__func__, "null result");
  *time = cupti_time(now_ns());
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc callback) {
  const Lock held = lock();
  note_client(reinterpret_cast<const void*>(callback));
  if (!is_jobs_turn()) {
    return reject(__func__, "can zero the kernels' times", CUPTI_ERROR_INVALID_OPERATION);
  }
  state().own_clock = callback;
  state().own_clock_start = {now_ns(), callback()};
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback,
                           void* user_data) {
  const Lock held = lock();
  if (const CUptiResult result = admit_anyone(__func__)) return result;
  if (handle == nullptr || callback == nullptr) return reject(__func__, "null argument");
  CUpti_Subscriber_st& subscriber = state().subscriber;
  state().was_refused = machine().settings.other_subscriber;
  if (state().was_refused || subscriber.callback != nullptr) {
    return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  }
  note_client(reinterpret_cast<const void*>(callback));
  subscriber.user_data = user_data;
  subscriber.callback = callback;
  *handle = &subscriber;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle subscriber) {
  const Lock held = lock();
  if (const CUptiResult result = check_subscriber(__func__, subscriber)) return result;
  subscriber->callback = nullptr;
  for (auto& domain : subscriber->enabled) std::ranges::fill(domain, false);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle subscriber,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  const Lock held = lock();
  if (const CUptiResult result = check_subscriber(__func__, subscriber)) return result;
  const std::map<CUpti_CallbackDomain, CUpti_CallbackId> sizes = {
      {CUPTI_CB_DOMAIN_DRIVER_API, driver_call_count()},
      {CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_SIZE},
      {CUPTI_CB_DOMAIN_STATE, machine().settings.version < kCupti12_4 ? 0 : CUPTI_CBID_STATE_SIZE}};
  if (!sizes.contains(domain)) return reject(__func__, "a domain that the stand-in does not play");
  if (id == 0 || id >= sizes.at(domain)) return reject(__func__, "no such callback");
  subscriber->enabled[domain].at(id) = enable != 0;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t* id) {
  return describe_context(__func__, context, id, true);
}

CUptiResult cuptiGetContextId(CUcontext context, uint32_t* id) {
  return describe_context(__func__, context, id, false);
}

CUptiResult cuptiRegisterComputeCrcCallback(CUpti_ComputeCrcCallbackFunc callback) {
  const Lock held = lock();
  if (const CUptiResult result = admit(__func__)) return result;
  if (callback == nullptr) return reject(__func__, "null callback");
  if (!machine().modules.empty()) violation("the CRC callback came after a module was loaded");
  state().compute_crc = callback;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCubinCrc(CUpti_GetCubinCrcParams* parameters) {
  if (parameters == nullptr || parameters->size != CUpti_GetCubinCrcParamsSize) {
    return reject(__func__, "wrong size");
  }
  if (parameters->cubin == nullptr || parameters->cubinSize == 0) {
    return reject(__func__, "no cubin");
  }
  parameters->cubinCrc = weak_crc(parameters->cubin, parameters->cubinSize);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiFinalize() {
  return reject(__func__, "unsafe while the job runs or exits", CUPTI_ERROR_INVALID_OPERATION);
}

void standin_fail(const char* call, int result) {
  const Lock held = lock();
  state().failures[call] = static_cast<CUptiResult>(result);
}

void standin_fatal_error() {
  Lock held = lock();
  state().finalized_at = now_ns();
  activity::disable_all_kinds();
  held.unlock();
  CUpti_StateData data{};
  data.notification.result = CUPTI_ERROR_HARDWARE;
  data.notification.message = "the stand-in was told to fail";
  notify(CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR, &data);
  state().subscriber.callback = nullptr;
}

}  // extern "C"
