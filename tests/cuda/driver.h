#pragma once

#include "tests/cuda/machine.h"

namespace standin {

// Each gives the error that `call` must return, if any.
CUresult check_ready(const char* call);
CUresult check_context(const char* call);

// Spins, as the real driver does by default.
void wait_for(CUstream stream);

inline uint32_t next_correlation_id() {
  // The calls that a real program makes in between use up ids too.
  constexpr int64_t kStep = 3;
  const Lock held = lock();
  int64_t& next = machine().settings.next_correlation_id;
  return static_cast<uint32_t>(std::exchange(next, next + kStep));
}

// Runs `body`, which takes the correlation id, between the two callbacks of a driver call.
template <typename Body>
CUresult traced(CUpti_CallbackId id, const char* call, const void* parameters, CUfunction kernel,
                Body body) {
  CUresult result = check_context(call);
  if (result != CUDA_SUCCESS) return result;
  if (kernel != nullptr && kernel->function == nullptr) return CUDA_ERROR_INVALID_HANDLE;
  const bool named = kernel != nullptr && !machine().settings.null_symbol_names;
  uint64_t shared = ~0ULL;
  CUpti_CallbackData data{.callbackSite = CUPTI_API_ENTER,
                          .functionName = call,
                          .functionParams = parameters,
                          .functionReturnValue = &result,
                          .symbolName = named ? kernel->symbol.c_str() : nullptr,
                          .context = this_thread().current,
                          .contextUid = this_thread().current->id,
                          .correlationData = &shared,
                          .correlationId = next_correlation_id()};
  Tool* tool = machine().tool;
  if (tool != nullptr) tool->driver_call(id, data);
  body(data.correlationId);
  data.callbackSite = CUPTI_API_EXIT;
  if (tool != nullptr) tool->driver_call(id, data);
  return result;
}

}  // namespace standin

// The first two arguments of traced(), for the driver function that this is used in.
#define CALL(name) CUPTI_DRIVER_TRACE_CBID_##name, #name
