// A stand-in for NVML. At each call it reads what to play from nvml.json in the working directory:
//
//   "devices": {UUID: {FIELD: VALUE}}  A field that is left out is not supported. A MIG instance
//                                      has a "parent" and an "instance".
//   "calls": {FUNCTION: WHAT}          An error to return, "hang" or "crash".
//
// It refuses what NVIDIA's header forbids, and leaves its pid in nvml.pid.
#include <nvml.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "base/clock.h"

struct nvmlGpmSample_st {
  std::string owner;  // A UUID.
  uint64_t time_ns = 0;
};

namespace {

using Json = nlohmann::json;

bool g_is_initialized = false;

Json script() { return Json::parse(std::ifstream("nvml.json")); }

// A handle points to the device's UUID.
nvmlDevice_t handle_of(const std::string& uuid) {
  static std::set<std::string> uuids;
  return reinterpret_cast<nvmlDevice_t>(const_cast<std::string*>(&*uuids.insert(uuid).first));
}

const std::string& uuid_of(nvmlDevice_t device) { return *reinterpret_cast<std::string*>(device); }

nvmlReturn_t enter(const char* call) {
  const Json what = script().value("calls", Json::object()).value(call, Json(0));
  if (what == "crash") std::abort();
  while (what == "hang") ::pause();
  return g_is_initialized ? what.get<nvmlReturn_t>() : NVML_ERROR_UNINITIALIZED;
}

template <typename Value>
nvmlReturn_t get(const char* call, nvmlDevice_t device, const char* field, Value* value) {
  if (const nvmlReturn_t result = enter(call)) return result;
  const Json fields = script().at("devices").at(uuid_of(device));
  if (!fields.contains(field)) return NVML_ERROR_NOT_SUPPORTED;
  *value = fields[field].get<Value>();
  return NVML_SUCCESS;
}

// Of a list of [pid, amount].
template <typename Entry, typename Make>
nvmlReturn_t list(const Json& pairs, unsigned* count, Entry* entries, Make make) {
  if (std::exchange(*count, pairs.size()) < pairs.size()) return NVML_ERROR_INSUFFICIENT_SIZE;
  for (const Json& pair : pairs) *entries++ = make(pair[0], pair[1]);
  return NVML_SUCCESS;
}

}  // namespace

const char* nvmlErrorString(nvmlReturn_t result) {
  switch (result) {
    case NVML_ERROR_NO_PERMISSION:
      return "Insufficient Permissions";
    case NVML_ERROR_NOT_FOUND:
      return "Not Found";
    case NVML_ERROR_GPU_IS_LOST:
      return "GPU is lost";
    case NVML_ERROR_LIB_RM_VERSION_MISMATCH:
      return "Driver/library version mismatch";
    default:
      return "Unknown Error";
  }
}

nvmlReturn_t nvmlInit_v2() {
  std::ofstream("nvml.pid") << ::getpid();
  g_is_initialized = true;
  const nvmlReturn_t result = enter(__func__);
  g_is_initialized = result == NVML_SUCCESS;
  return result;
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char* uuid, nvmlDevice_t* device) {
  if (const nvmlReturn_t result = enter(__func__)) return result;
  if (!script().at("devices").contains(uuid)) return NVML_ERROR_NOT_FOUND;
  *device = handle_of(uuid);
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetDeviceHandleFromMigDeviceHandle(nvmlDevice_t migDevice,
                                                          nvmlDevice_t* device) {
  std::string parent;
  const nvmlReturn_t result = get(__func__, migDevice, "parent", &parent);
  if (result == NVML_SUCCESS) *device = handle_of(parent);
  return result;
}

nvmlReturn_t nvmlDeviceGetGpuInstanceId(nvmlDevice_t device, unsigned* id) {
  return get(__func__, device, "instance", id);
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t* memory) {
  if (memory->version != nvmlMemory_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  get(__func__, device, "memory_total", &memory->total);
  return get(__func__, device, "memory_used", &memory->used);
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned* clock) {
  return get(__func__, device, type == NVML_CLOCK_SM ? "clock" : "", clock);
}

nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned* clock) {
  return get(__func__, device, type == NVML_CLOCK_SM ? "max_clock" : "", clock);
}

nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t device,
                                                    unsigned long long* clocksEventReasons) {
  return get(__func__, device, "reasons", clocksEventReasons);
}

nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t device,
                                                       unsigned long long* clocksThrottleReasons) {
  return get(__func__, device, "reasons", clocksThrottleReasons);
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned* power) {
  return get(__func__, device, "power", power);
}

nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t device, unsigned* limit) {
  return get(__func__, device, "limit", limit);
}

nvmlReturn_t nvmlDeviceGetPowerManagementDefaultLimit(nvmlDevice_t device, unsigned* defaultLimit) {
  return get(__func__, device, "default_limit", defaultLimit);
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensorType,
                                      unsigned* temp) {
  return get(__func__, device, sensorType == NVML_TEMPERATURE_GPU ? "temperature" : "", temp);
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t* utilization) {
  return get(__func__, device, "utilization", &utilization->gpu);
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned* infoCount,
                                                     nvmlProcessInfo_t* infos) {
  Json processes;
  if (const nvmlReturn_t result = get(__func__, device, "processes", &processes)) return result;
  return list(processes, infoCount, infos, [](unsigned pid, unsigned long long bytes) {
    return nvmlProcessInfo_t{pid, bytes, ~0U, ~0U};
  });
}

nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t device,
                                             nvmlProcessUtilizationSample_t* utilization,
                                             unsigned* processSamplesCount,
                                             unsigned long long lastSeenTimeStamp) {
  Json busy;
  if (const nvmlReturn_t result = get(__func__, device, "busy", &busy)) return result;
  const uint64_t now_us = sprof::read_clock_ns(CLOCK_REALTIME) / sprof::kNsPerUs;
  if (busy.empty() || lastSeenTimeStamp >= now_us) return NVML_ERROR_NOT_FOUND;
  return list(busy, processSamplesCount, utilization, [&](unsigned pid, unsigned percent) {
    return nvmlProcessUtilizationSample_t{pid, now_us, percent, 0, 0, 0};
  });
}

nvmlReturn_t nvmlGpmQueryDeviceSupport(nvmlDevice_t device, nvmlGpmSupport_t* gpmSupport) {
  if (gpmSupport->version != NVML_GPM_SUPPORT_VERSION) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  return get(__func__, device, "gpm", &gpmSupport->isSupportedDevice);
}

nvmlReturn_t nvmlGpmSampleAlloc(nvmlGpmSample_t* gpmSample) {
  *gpmSample = new nvmlGpmSample_st;
  return enter(__func__);
}

nvmlReturn_t nvmlGpmSampleGet(nvmlDevice_t device, nvmlGpmSample_t gpmSample) {
  *gpmSample = {uuid_of(device), sprof::monotonic_ns()};
  return enter(__func__);
}

nvmlReturn_t nvmlGpmMigSampleGet(nvmlDevice_t device, unsigned gpuInstanceId,
                                 nvmlGpmSample_t gpmSample) {
  const Json devices = script().at("devices");
  for (const auto& [uuid, fields] : devices.items()) {
    if (fields.value("parent", "") != uuid_of(device) || fields["instance"] != gpuInstanceId)
      continue;
    *gpmSample = {uuid, sprof::monotonic_ns()};
    return enter(__func__);
  }
  return NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlGpmMetricsGet(nvmlGpmMetricsGet_t* metricsGet) {
  const nvmlGpmSample_st& older = *metricsGet->sample1;
  const nvmlGpmSample_st& newer = *metricsGet->sample2;
  if (metricsGet->version != NVML_GPM_METRICS_GET_VERSION || older.owner != newer.owner ||
      newer.time_ns <= older.time_ns + 100 * sprof::kNsPerMs) {
    return NVML_ERROR_INVALID_ARGUMENT;
  }
  for (unsigned i = 0; i < metricsGet->numMetrics; ++i) {
    nvmlGpmMetric_t& metric = metricsGet->metrics[i];
    const char* field = metric.metricId == NVML_GPM_METRIC_SM_UTIL ? "sm" : "";
    if (metric.metricId == NVML_GPM_METRIC_ANY_TENSOR_UTIL) field = "tensor";
    metric.nvmlReturn = get(__func__, handle_of(newer.owner), field, &metric.value);
  }
  return NVML_SUCCESS;
}

// PyTorch insists on finding the rest. It calls some when memory runs out, and before it maps an
// expandable segment.

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char* /*pciBusId*/, nvmlDevice_t* device) {
  *device = handle_of(script().at("devices").begin().key());
  return enter(__func__);
}

nvmlReturn_t nvmlDeviceGetGpuFabricInfoV(nvmlDevice_t /*device*/,
                                         nvmlGpuFabricInfoV_t* gpuFabricInfo) {
  gpuFabricInfo->state = NVML_GPU_FABRIC_STATE_NOT_SUPPORTED;
  return enter(__func__);
}

// The header gives this name to a later version.
extern "C" nvmlReturn_t list_no_processes(nvmlDevice_t device, unsigned* count) asm(
    "nvmlDeviceGetComputeRunningProcesses");
nvmlReturn_t list_no_processes(nvmlDevice_t /*device*/, unsigned* count) {
  *count = 0;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetNvLinkRemoteDeviceType(nvmlDevice_t /*device*/, unsigned /*link*/,
                                                 nvmlIntNvLinkDeviceType_t* /*type*/) {
  return NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetNvLinkRemotePciInfo_v2(nvmlDevice_t /*device*/, unsigned /*link*/,
                                                 nvmlPciInfo_t* /*pci*/) {
  return NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlSystemGetCudaDriverVersion_v2(int* /*version*/) {
  return NVML_ERROR_NOT_SUPPORTED;
}
