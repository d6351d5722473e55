// The stand-in CUPTI's PC sampling calls: their order, their arguments and their faults.

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <optional>

#include "base/bytes.h"
#include "tests/cuda/cupti_parts.h"
#include "tests/cuda/sample_source.h"

namespace standin {
namespace {

constexpr int64_t kTuring = 75;
constexpr int64_t kConsumerBlackwell = 120;
constexpr size_t kDefaultHardwareBuffer = 512 * sprof::kMiB;
constexpr size_t kAll = ~size_t{0};

// From Enable to Disable, on one context.
struct Session {
  bool reasons_counted = false;
  bool reasons_listed = false;
  bool configuration_tried = false;
  uint32_t period = 11;
  bool period_was_set = false;
  size_t scratch_bytes = sprof::kMiB;
  std::optional<size_t> hardware_bytes;
  std::set<uint32_t> reasons;
  CUpti_PCSamplingData* configured = nullptr;
  std::optional<SampleSource> source;  // Once configured.
  uint64_t module_changed_at = 0;
};

std::map<CUcontext, Session>& sessions() {
  static auto* const instance = new std::map<CUcontext, Session>;
  return *instance;
}

size_t reason_count() {
  return machine().settings.no_stall_reasons ? 0 : stall_reason_names().size();
}

template <typename Parameters>
CUptiResult check_call(const char* call, const Parameters* parameters, size_t size) {
  if (const CUptiResult result = admit(call)) return result;
  if (parameters == nullptr || parameters->size != size) return reject(call, "wrong size");
  if (parameters->pPriv != nullptr) return reject(call, "pPriv is not null");
  return is_alive(parameters->ctx) ? CUPTI_SUCCESS : reject(call, "no such context");
}

CUptiResult out_of_order(const char* call, const std::string& why) {
  return reject(call, why, CUPTI_ERROR_INVALID_OPERATION);
}

template <typename Parameters>
CUptiResult check_enabled(const char* call, const Parameters* parameters, size_t size) {
  if (const CUptiResult result = check_call(call, parameters, size)) return result;
  return sessions().contains(parameters->ctx) ? CUPTI_SUCCESS : out_of_order(call, "not enabled");
}

// Empty if CUPTI could write to it.
std::string fault_of(const CUpti_PCSamplingData* data) {
  if (data == nullptr || data->size != sizeof(*data)) return "wrong size of data";
  if (data->collectNumPcs == 0 || data->pPcData == nullptr) return "no room for PCs";
  for (size_t i = 0; i < data->collectNumPcs; ++i) {
    const CUpti_PCSamplingPCData& pc = data->pPcData[i];
    if (pc.size != 0 && pc.size != sizeof(pc)) return "wrong size of a PC";
    if (pc.stallReason == nullptr) return "a PC has no room for stall reasons";
  }
  return {};
}

// Empty if the attribute was taken.
std::string set_attribute(Session& session, const CUpti_PCSamplingConfigurationInfo& info) {
  const auto& data = info.attributeData;
  switch (info.attributeType) {
    case CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_PERIOD:
      session.period = data.samplingPeriodData.samplingPeriod;
      session.period_was_set = true;
      return session.period >= 5 && session.period <= 31 ? "" : "the period is out of range";
    case CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_STALL_REASON: {
      const uint32_t* first = data.stallReasonData.pStallReasonIndex;
      if (first == nullptr || data.stallReasonData.stallReasonCount == 0) return "no stall reasons";
      session.reasons = {first, first + data.stallReasonData.stallReasonCount};
      return *session.reasons.rbegin() < reason_count() ? "" : "an unknown stall reason";
    }
    case CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SCRATCH_BUFFER_SIZE:
      session.scratch_bytes = data.scratchBufferSizeData.scratchBufferSize;
      return session.scratch_bytes >= sprof::kMiB ? "" : "a tiny scratch buffer";
    case CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_HARDWARE_BUFFER_SIZE:
      session.hardware_bytes = data.hardwareBufferSizeData.hardwareBufferSize;
      return *session.hardware_bytes >= sprof::kMiB ? "" : "a tiny hardware buffer";
    case CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_COLLECTION_MODE:
      return data.collectionModeData.collectionMode == CUPTI_PC_SAMPLING_COLLECTION_MODE_CONTINUOUS
                 ? ""
                 : "a mode that serializes kernels";
    case CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_ENABLE_START_STOP_CONTROL:
      return data.enableStartStopControlData.enableStartStopControl == 0
                 ? ""
                 : "start and stop control, which can hang the job";
    case CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_OUTPUT_DATA_FORMAT:
      return data.outputDataFormatData.outputDataFormat ==
                     CUPTI_PC_SAMPLING_OUTPUT_DATA_FORMAT_PARSED
                 ? ""
                 : "an unknown format";
    case CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_DATA_BUFFER:
      session.configured =
          static_cast<CUpti_PCSamplingData*>(data.samplingDataBufferData.samplingDataBuffer);
      return fault_of(session.configured);
    case CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_WORKER_THREAD_PERIODIC_SLEEP_SPAN:
      return {};
    default:
      return "an unknown attribute";
  }
}

bool get_attribute(const Session& session, CUpti_PCSamplingConfigurationInfo& info) {
  auto& data = info.attributeData;
  switch (info.attributeType) {
    case CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_PERIOD:
      data.samplingPeriodData.samplingPeriod = session.period;
      return true;
    case CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SCRATCH_BUFFER_SIZE:
      data.scratchBufferSizeData.scratchBufferSize = session.scratch_bytes;
      return true;
    case CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_HARDWARE_BUFFER_SIZE:
      data.hardwareBufferSizeData.hardwareBufferSize =
          session.hardware_bytes.value_or(kDefaultHardwareBuffer);
      return true;
    case CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_COLLECTION_MODE:
      data.collectionModeData.collectionMode = CUPTI_PC_SAMPLING_COLLECTION_MODE_CONTINUOUS;
      return true;
    default:
      return false;
  }
}

void catch_up(CUcontext context) {
  for (CUstream_st& stream : context->streams) retire(&stream, now_ns());
}

bool hardware_buffer_is_full(const Session& session) {
  const Settings& settings = machine().settings;
  return settings.hardware_buffer_full ||
         (settings.compute_capability >= kConsumerBlackwell && session.hardware_bytes);
}

CUptiResult overflow(CUpti_PCSamplingData& out, bool in_hardware) {
  out.totalNumPcs = out.remainingNumPcs = 0;
  out.totalSamples = out.droppedSamples = out.nonUsrKernelsTotalSamples = 0;
  out.hardwareBufferFull = in_hardware;
  ++machine().truth.counts["overflows"];
  return CUPTI_ERROR_OUT_OF_MEMORY;
}

void check_polling_thread(const char* call, CUcontext context, const Session& session) {
  constexpr uint64_t kUnsettledNs = 100'000'000;
  check_capture(call);
  if (this_thread().is_application) return;
  if (this_thread().current != context) reject(call, "the context is not current");
  // A client cannot rule it out, as a module may load just after it has looked.
  if (now_ns() < session.module_changed_at + kUnsettledNs) {
    ++machine().truth.counts["polls_during_module_changes"];
  }
}

}  // namespace

void sampling::observe(const Work& work) {
  const auto session = sessions().find(work.stream->context);
  if (work.function != nullptr && session != sessions().end() && session->second.source) {
    if (session->second.period_was_set && machine().settings.period_stops_sampling) return;
    session->second.source->observe(work);
  }
}

bool sampling::is_enabled(CUcontext context) { return sessions().contains(context); }

bool sampling::is_enabled_anywhere() { return !sessions().empty(); }

void sampling::module_changed(CUcontext context) {
  if (is_enabled(context)) sessions().at(context).module_changed_at = now_ns();
}

void sampling::end_range(CUcontext context) {
  if (!is_enabled(context)) return;
  Session& session = sessions().at(context);
  if (!session.source || hardware_buffer_is_full(session)) return;
  session.source->decode(true);
  session.source->show(*session.configured, kAll);
}

}  // namespace standin

using namespace standin;

extern "C" {

CUptiResult cuptiPCSamplingEnable(CUpti_PCSamplingEnableParams* parameters) {
  const Lock held = lock();
  activity::disable_all_kinds();  // The real one has been seen to, above all when it fails.
  if (const CUptiResult result =
          check_call(__func__, parameters, CUpti_PCSamplingEnableParamsSize)) {
    return result;
  }
  if (machine().settings.version < kCupti12_4) {
    return reject(__func__, "this version's PC records have another size");
  }
  if (machine().settings.compute_capability < kTuring) return CUPTI_ERROR_NOT_SUPPORTED;
  if (sessions().contains(parameters->ctx)) return out_of_order(__func__, "already enabled");
  catch_up(parameters->ctx);
  Session& session = sessions()[parameters->ctx];
  for (uint32_t index = 0; index < reason_count(); ++index) session.reasons.insert(index);
  ++machine().truth.counts["sampling_enables"];
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingGetNumStallReasons(
    CUpti_PCSamplingGetNumStallReasonsParams* parameters) {
  const Lock held = lock();
  if (const CUptiResult result =
          check_enabled(__func__, parameters, CUpti_PCSamplingGetNumStallReasonsParamsSize)) {
    return result;
  }
  if (parameters->numStallReasons == nullptr) return reject(__func__, "null result");
  *parameters->numStallReasons = reason_count();
  sessions().at(parameters->ctx).reasons_counted = true;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingGetStallReasons(CUpti_PCSamplingGetStallReasonsParams* parameters) {
  const Lock held = lock();
  if (const CUptiResult result =
          check_enabled(__func__, parameters, CUpti_PCSamplingGetStallReasonsParamsSize)) {
    return result;
  }
  Session& session = sessions().at(parameters->ctx);
  const size_t count = reason_count();
  if (!session.reasons_counted) return out_of_order(__func__, "the reasons were not counted");
  if (count == 0 || parameters->numStallReasons != count) return reject(__func__, "wrong count");
  if (parameters->stallReasonIndex == nullptr || parameters->stallReasons == nullptr ||
      std::count(parameters->stallReasons, parameters->stallReasons + count, nullptr) != 0) {
    return reject(__func__, "null result");
  }
  for (size_t i = 0; i < count; ++i) {
    const size_t index = (i * 7 + 3) % count;  // The real list is not sorted either.
    parameters->stallReasonIndex[i] = index;
    std::memset(parameters->stallReasons[i], 0, CUPTI_STALL_REASON_STRING_SIZE);
    stall_reason_names()[index].copy(parameters->stallReasons[i], CUPTI_STALL_REASON_STRING_SIZE);
  }
  session.reasons_listed = true;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingSetConfigurationAttribute(
    CUpti_PCSamplingConfigurationInfoParams* parameters) {
  const Lock held = lock();
  activity::disable_all_kinds();
  if (const CUptiResult result =
          check_enabled(__func__, parameters, CUpti_PCSamplingConfigurationInfoParamsSize)) {
    return result;
  }
  Session& session = sessions().at(parameters->ctx);
  if (!session.reasons_listed) return out_of_order(__func__, "the reasons were not listed");
  if (std::exchange(session.configuration_tried, true)) {
    return out_of_order(__func__, "called twice");
  }
  if (parameters->pPCSamplingConfigurationInfo == nullptr) return reject(__func__, "no attributes");
  bool refused = false;
  for (size_t i = 0; i < parameters->numAttributes; ++i) {
    CUpti_PCSamplingConfigurationInfo& info = parameters->pPCSamplingConfigurationInfo[i];
    info.attributeStatus = CUPTI_ERROR_INVALID_OPERATION;
    const std::string fault = set_attribute(session, info);
    if (!fault.empty()) return reject(__func__, fault);
    if (info.attributeType == machine().settings.refused_attribute) {
      refused = true;
    } else {
      info.attributeStatus = CUPTI_SUCCESS;
    }
  }
  if (session.configured == nullptr) return reject(__func__, "no data buffer");
  if (refused) return CUPTI_SUCCESS;  // Only the attribute's own status tells.
  session.source.emplace(parameters->ctx->device, session.period, session.reasons);
  machine().truth.counts["period"] = session.period;
  machine().truth.counts["hardware_buffer_bytes"] =
      session.hardware_bytes.value_or(kDefaultHardwareBuffer);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingGetConfigurationAttribute(
    CUpti_PCSamplingConfigurationInfoParams* parameters) {
  const Lock held = lock();
  if (const CUptiResult result =
          check_enabled(__func__, parameters, CUpti_PCSamplingConfigurationInfoParamsSize)) {
    return result;
  }
  if (parameters->pPCSamplingConfigurationInfo == nullptr) return reject(__func__, "no attributes");
  for (size_t i = 0; i < parameters->numAttributes; ++i) {
    CUpti_PCSamplingConfigurationInfo& info = parameters->pPCSamplingConfigurationInfo[i];
    if (!get_attribute(sessions().at(parameters->ctx), info)) {
      return info.attributeStatus = reject(__func__, "an attribute that cannot be read");
    }
    info.attributeStatus = CUPTI_SUCCESS;
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingGetData(CUpti_PCSamplingGetDataParams* parameters) {
  Lock held = lock();
  ++machine().truth.counts["reads_begun"];
  for (const uint64_t end = now_ns() + machine().settings.get_data_ns;;) {
    if (machine().unloads != 0) violation("read PC samples while a module was unloading");
    if (now_ns() >= end) break;
    held.unlock();
    ::usleep(1000);
    held.lock();
  }
  if (const CUptiResult result =
          check_enabled(__func__, parameters, CUpti_PCSamplingGetDataParamsSize)) {
    return result;
  }
  Session& session = sessions().at(parameters->ctx);
  Settings& settings = machine().settings;
  auto* out = static_cast<CUpti_PCSamplingData*>(parameters->pcSamplingData);
  if (!session.source) return out_of_order(__func__, "not configured");
  if (out == session.configured) return reject(__func__, "given the configured buffer");
  if (const std::string fault = fault_of(out); !fault.empty()) return reject(__func__, fault);
  for (size_t i = 0; i < out->collectNumPcs; ++i) {
    if (out->pPcData[i].stallReasonCount < session.reasons.size()) {
      return reject(__func__, "stallReasonCount was not restored");
    }
  }
  check_polling_thread(__func__, parameters->ctx, session);
  ++machine().truth.counts["polls"];
  catch_up(parameters->ctx);
  if (hardware_buffer_is_full(session)) return overflow(*out, true);
  if (std::exchange(settings.scratch_buffer_full, 0)) return overflow(*out, false);
  if (session.source->pending() == 0) session.source->decode(false);
  session.source->hand_over(*out, settings.pcs_per_call != 0 ? settings.pcs_per_call : kAll);
  if (settings.endless_remaining_pcs) ++out->remainingNumPcs;
  session.source->show(*session.configured, 0);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingDisable(CUpti_PCSamplingDisableParams* parameters) {
  Lock held = lock();
  if (const CUptiResult result =
          check_enabled(__func__, parameters, CUpti_PCSamplingDisableParamsSize)) {
    // Told to fail, it still ends the session: the client has no other way out.
    if (parameters != nullptr) sessions().erase(parameters->ctx);
    return result;
  }
  catch_up(parameters->ctx);
  Session session = std::move(sessions().extract(parameters->ctx).mapped());
  ++machine().truth.counts["sampling_disables"];
  // That has hung jobs, which matters little as they end.
  for (const CUstream_st& stream : parameters->ctx->streams) {
    if (!stream.in_flight.empty()) ++machine().truth.counts["disables_with_work_in_flight"];
  }
  if (machine().settings.disable_hangs) {
    held.unlock();
    for (;;) ::pause();
  }
  if (!session.source) return CUPTI_SUCCESS;
  if (hardware_buffer_is_full(session)) session.source->discard();
  machine().settings.hardware_buffer_full = 0;
  session.source->decode(true);
  session.source->hand_over(*session.configured, kAll);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingStart(CUpti_PCSamplingStartParams* /*parameters*/) {
  return out_of_order(__func__, "there is no start and stop control");
}

CUptiResult cuptiPCSamplingStop(CUpti_PCSamplingStopParams* /*parameters*/) {
  return out_of_order(__func__, "there is no start and stop control");
}

}  // extern "C"
