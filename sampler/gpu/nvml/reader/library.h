// Calls into NVML, which is loaded at run time.
#pragma once

#include <dlfcn.h>
#include <nvml.h>

namespace sprof::sampler::nvml {

template <typename Function, typename... Arguments>
nvmlReturn_t call(void* library, const char* name, Arguments... arguments) {
  const auto function = reinterpret_cast<Function*>(::dlsym(library, name));
  return function != nullptr ? function(arguments...) : NVML_ERROR_FUNCTION_NOT_FOUND;
}

// For people.
inline const char* error_text(void* library, nvmlReturn_t result) {
  const auto function =
      reinterpret_cast<decltype(&nvmlErrorString)>(::dlsym(library, "nvmlErrorString"));
  const char* text = function != nullptr ? function(result) : nullptr;
  return text != nullptr ? text : "Unknown Error";
}

}  // namespace sprof::sampler::nvml

// With the types of NVIDIA's header. A function that this driver lacks gives an error.
#define SPROF_NVML_CALL(library, name, ...) \
  ::sprof::sampler::nvml::call<decltype(name)>(library, #name __VA_OPT__(, ) __VA_ARGS__)
