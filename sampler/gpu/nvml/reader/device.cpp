#include "sampler/gpu/nvml/reader/device.h"

#include <algorithm>
#include <span>
#include <utility>

#include "base/clock.h"

namespace sprof::sampler::nvml {
namespace {

using recording::DeviceState;

uint64_t stored_reasons(unsigned long long reasons) {
  namespace stored = recording::clock_reason;
  constexpr std::pair<uint64_t, uint64_t> kMeanings[] = {
      {nvmlClocksEventReasonGpuIdle, stored::kIdle},
      {nvmlClocksEventReasonSwPowerCap, stored::kPowerCap},
      {nvmlClocksEventReasonSwThermalSlowdown | nvmlClocksThrottleReasonHwThermalSlowdown,
       stored::kHeat},
      {nvmlClocksThrottleReasonHwSlowdown | nvmlClocksThrottleReasonHwPowerBrakeSlowdown,
       stored::kHardware},
      {nvmlClocksEventReasonApplicationsClocksSetting | nvmlClocksEventReasonSyncBoost |
           nvmlClocksEventReasonDisplayClockSetting,
       stored::kSetting}};
  uint64_t bits = 0;
  for (const auto& [theirs, ours] : kMeanings) bits |= (reasons & theirs) != 0 ? ours : 0;
  return bits;
}

DeviceState::Value thousandths(double percent) {
  return percent >= 0 && percent <= 100 ? DeviceState::Value(static_cast<uint64_t>(10 * percent))
                                        : std::nullopt;
}

}  // namespace

nvmlReturn_t Device::open(void* library, const Request& request) {
  library_ = library;
  id_ = request.device;
  auto uuid = request.uuid;
  uuid.back() = '\0';
  const nvmlReturn_t result =
      SPROF_NVML_CALL(library_, nvmlDeviceGetHandleByUUID, uuid.data(), &handle_);
  board_ = handle_;
  if (result != NVML_SUCCESS) {
    // CUDA gives a UUID's bytes alone, and NVML wants to be told which kind it is.
    std::ranges::copy(std::array{'M', 'I', 'G'}, uuid.begin());
    if (!answers(SPROF_NVML_CALL(library_, nvmlDeviceGetHandleByUUID, uuid.data(), &handle_))) {
      return result;
    }
    if (!answers(SPROF_NVML_CALL(library_, nvmlDeviceGetDeviceHandleFromMigDeviceHandle, handle_,
                                 &board_))) {
      board_ = handle_;
    }
    unsigned instance = 0;
    if (!answers(SPROF_NVML_CALL(library_, nvmlDeviceGetGpuInstanceId, handle_, &instance))) {
      return NVML_SUCCESS;
    }
    instance_ = instance;
  }
  nvmlGpmSupport_t support{NVML_GPM_SUPPORT_VERSION, 0};
  has_counters_ = answers(SPROF_NVML_CALL(library_, nvmlGpmQueryDeviceSupport, board_, &support)) &&
                  support.isSupportedDevice != 0 &&
                  answers(SPROF_NVML_CALL(library_, nvmlGpmSampleAlloc, &older_sample_)) &&
                  answers(SPROF_NVML_CALL(library_, nvmlGpmSampleAlloc, &newer_sample_));
  return NVML_SUCCESS;
}

nvmlReturn_t Device::read(Reply& reply) {
  has_answered_ = false;
  error_ = NVML_SUCCESS;
  reply.state = {monotonic_ns(), id_};
  read_memory(reply.state);
  read_clocks(reply.state);
  read_power(reply.state);
  read_activity(reply.state);
  read_processes(reply);
  return has_answered_ && error_ != NVML_ERROR_GPU_IS_LOST ? NVML_SUCCESS : error_;
}

bool Device::answers(nvmlReturn_t result) {
  has_answered_ |= result == NVML_SUCCESS;
  const bool is_only_absent =
      result == NVML_ERROR_NOT_SUPPORTED || result == NVML_ERROR_FUNCTION_NOT_FOUND;
  if (result != NVML_SUCCESS && !is_only_absent && error_ != NVML_ERROR_GPU_IS_LOST)
    error_ = result;
  return result == NVML_SUCCESS;
}

void Device::read_memory(DeviceState& state) {
  nvmlMemory_v2_t memory{};
  memory.version = nvmlMemory_v2;
  if (!answers(SPROF_NVML_CALL(library_, nvmlDeviceGetMemoryInfo_v2, handle_, &memory))) return;
  state.memory_used_bytes = memory.used;
  state.memory_total_bytes = memory.total;
}

void Device::read_clocks(DeviceState& state) {
  unsigned mhz = 0;
  if (answers(SPROF_NVML_CALL(library_, nvmlDeviceGetClockInfo, board_, NVML_CLOCK_SM, &mhz)))
    state.sm_clock_mhz = mhz;
  if (answers(SPROF_NVML_CALL(library_, nvmlDeviceGetMaxClockInfo, board_, NVML_CLOCK_SM, &mhz)))
    state.max_sm_clock_mhz = mhz;
  // Older drivers have only the second name.
  if (unsigned long long reasons = 0;
      answers(
          SPROF_NVML_CALL(library_, nvmlDeviceGetCurrentClocksEventReasons, board_, &reasons)) ||
      answers(
          SPROF_NVML_CALL(library_, nvmlDeviceGetCurrentClocksThrottleReasons, board_, &reasons))) {
    state.clock_reasons = stored_reasons(reasons);
  }
}

void Device::read_power(DeviceState& state) {
  unsigned value = 0;
  if (answers(SPROF_NVML_CALL(library_, nvmlDeviceGetPowerUsage, board_, &value)))
    state.power_mw = value;
  if (answers(SPROF_NVML_CALL(library_, nvmlDeviceGetEnforcedPowerLimit, board_, &value)))
    state.power_limit_mw = value;
  if (answers(SPROF_NVML_CALL(library_, nvmlDeviceGetPowerManagementDefaultLimit, board_, &value)))
    state.default_power_limit_mw = value;
  if (answers(SPROF_NVML_CALL(library_, nvmlDeviceGetTemperature, board_, NVML_TEMPERATURE_GPU,
                              &value)))
    state.temperature_c = value;
}

void Device::read_activity(DeviceState& state) {
  if (nvmlUtilization_t rates{};
      answers(SPROF_NVML_CALL(library_, nvmlDeviceGetUtilizationRates, handle_, &rates))) {
    state.utilization = thousandths(rates.gpu);
  }
  if (!has_counters_) return;
  std::swap(older_sample_, newer_sample_);
  const bool has_sample = answers(
      instance_ ? SPROF_NVML_CALL(library_, nvmlGpmMigSampleGet, board_, *instance_, newer_sample_)
                : SPROF_NVML_CALL(library_, nvmlGpmSampleGet, board_, newer_sample_));
  if (!std::exchange(has_older_sample_, has_sample) || !has_sample) return;
  nvmlGpmMetricsGet_t query{NVML_GPM_METRICS_GET_VERSION, 2, older_sample_, newer_sample_, {}};
  query.metrics[0].metricId = NVML_GPM_METRIC_SM_UTIL;
  query.metrics[1].metricId = NVML_GPM_METRIC_ANY_TENSOR_UTIL;
  if (!answers(SPROF_NVML_CALL(library_, nvmlGpmMetricsGet, &query))) return;
  const auto share = [](const nvmlGpmMetric_t& metric) {
    return metric.nvmlReturn == NVML_SUCCESS ? thousandths(metric.value) : std::nullopt;
  };
  state.sm_activity = share(query.metrics[0]);
  state.tensor_activity = share(query.metrics[1]);
}

void Device::read_processes(Reply& reply) {
  // Twice the room that NVML is told of, as early R535 drivers write larger entries. Their count
  // is right, which is enough to tell that there are other processes.
  std::array<nvmlProcessInfo_t, 2 * size_t{kMaxProcesses}> listed{};
  unsigned count = kMaxProcesses;
  if (!answers(SPROF_NVML_CALL(library_, nvmlDeviceGetComputeRunningProcesses_v3, handle_, &count,
                               listed.data())) ||
      count > kMaxProcesses) {
    return;
  }
  reply.process_count = count;
  for (unsigned i = 0; i < count; ++i) {
    reply.processes[i].pid = listed[i].pid;
    if (listed[i].usedGpuMemory != static_cast<unsigned long long>(NVML_VALUE_NOT_AVAILABLE))
      reply.processes[i].memory_bytes = listed[i].usedGpuMemory;
  }
  if (count > 1) read_process_utilization(reply);
}

void Device::read_process_utilization(Reply& reply) {
  std::array<nvmlProcessUtilizationSample_t, 8 * size_t{kMaxProcesses}> buffer{};
  auto count = static_cast<unsigned>(buffer.size());
  const unsigned long long since_us = (read_clock_ns(CLOCK_REALTIME) - kNsPerSecond) / kNsPerUs;
  const nvmlReturn_t result = SPROF_NVML_CALL(library_, nvmlDeviceGetProcessUtilization, handle_,
                                              buffer.data(), &count, since_us);
  // Only processes that ran are listed, and it is an error if none did.
  if (result == NVML_ERROR_NOT_FOUND) {
    count = 0;
  } else if (!answers(result) || count > buffer.size()) {
    return;
  }
  const std::span samples(buffer.data(), count);
  const std::span processes(reply.processes.data(), reply.process_count.value_or(0));
  // In a container, some drivers give the host's pids here and the container's in the other list.
  const auto is_listed = [&](const nvmlProcessUtilizationSample_t& sample) {
    return std::ranges::count(processes, sample.pid, &Process::pid) != 0;
  };
  if (!samples.empty() && std::ranges::none_of(samples, is_listed)) return;
  for (Process& process : processes) {
    const auto found =
        std::ranges::find(samples, process.pid, &nvmlProcessUtilizationSample_t::pid);
    process.utilization = thousandths(found != samples.end() ? found->smUtil : 0);
  }
}

}  // namespace sprof::sampler::nvml
