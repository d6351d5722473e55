// The job's own CUPTI and CUDA driver. Neither is linked: a second copy would collide with it.
#pragma once

#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_pcsampling.h>
#include <cupti_version.h>

#include <atomic>

#include "sampler/protocol/cupti_versions.h"
#include "sampler/protocol/gpu_messages.h"

namespace sprof::gpu {

// clang-format off
#define SPROF_CUPTI_FUNCTIONS(F) \
  F(cuptiGetResultString) F(cuptiSubscribe) F(cuptiUnsubscribe) F(cuptiEnableCallback) \
  F(cuptiGetTimestamp) \
  F(cuptiGetDeviceId) F(cuptiActivitySetAttribute) F(cuptiActivityRegisterCallbacks) \
  F(cuptiActivityEnable) F(cuptiActivityDisable) F(cuptiActivityFlushAll) \
  F(cuptiActivityFlushPeriod) \
  F(cuptiActivityGetNextRecord) F(cuptiActivityGetNumDroppedRecords) \
  F(cuptiRegisterComputeCrcCallback) F(cuptiGetCubinCrc) F(cuptiPCSamplingEnable) \
  F(cuptiPCSamplingDisable) F(cuptiPCSamplingGetNumStallReasons) F(cuptiPCSamplingGetStallReasons) \
  F(cuptiPCSamplingSetConfigurationAttribute) F(cuptiPCSamplingGetConfigurationAttribute) \
  F(cuptiPCSamplingGetData)
// clang-format on

struct Api {
  // NOLINTNEXTLINE(bugprone-macro-parentheses)
#define SPROF_DECLARE(name) decltype(&::name) name = nullptr;
  SPROF_CUPTI_FUNCTIONS(SPROF_DECLARE)
#undef SPROF_DECLARE
  // These may be null.
  CUresult (*device_count)(int*) = nullptr;
  CUresult (*primary_context_state)(CUdevice, unsigned*, int*) = nullptr;
  CUresult (*exchange_capture_mode)(CUstreamCaptureMode*) = nullptr;
  CUresult (*device_uuid)(CUuuid*, CUdevice) = nullptr;
  CUresult (*device_name)(char*, int, CUdevice) = nullptr;
  CUresult (*device_attribute)(int*, CUdevice_attribute, CUdevice) = nullptr;
  CUresult (*set_context)(CUcontext) = nullptr;

  void* library = nullptr;  // Once all of it is bound.
  uint32_t version = 0;
  // Cleared in a forked child, and once CUPTI has shut itself down. No call may follow.
  std::atomic<bool> usable = false;
};

extern Api g_api;

// Reports why, if it fails. Makes no call to the driver.
[[nodiscard]] bool load_cupti() noexcept;
// Loads the counter library that belongs to this CUPTI, before it finds another.
void load_counter_library() noexcept;
// As NVIDIA documents it.
[[nodiscard]] bool can_sample_while_tracing() noexcept;

// Returns whether `result` is a success, and reports `problem` if not.
bool check(CUptiResult result, const char* call, Problem problem) noexcept;

}  // namespace sprof::gpu
