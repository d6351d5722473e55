// The stand-in runtime's start-up, errors and devices.

#include <dlfcn.h>

#include <charconv>
#include <cstdio>
#include <cstring>

#include "base/text.h"
#include "tests/cuda/control.h"
#include "tests/cuda/machine.h"
#include "tests/cuda/runtime/costs.h"
#include "tests/cuda/runtime/runtime.h"

namespace standin::runtime {
namespace {

constexpr int kRuntimeVersion = 13020;

thread_local cudaError_t t_last_error = cudaSuccess;

[[gnu::constructor]] void read_settings() {
  standin_set("launch_cost_ns", cost::kLaunchNs);
  const char* variable = std::getenv("STANDIN_SETTINGS");
  for (std::string_view rest = variable != nullptr ? variable : ""; !rest.empty();) {
    std::string_view text = sprof::take_until(rest, ',');
    const std::string name(sprof::take_until(text, '='));
    int64_t value = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    if (error != std::errc() || end != text.end() || !standin_set(name.c_str(), value)) {
      std::fprintf(stderr, "STANDIN_SETTINGS: cannot set %s\n", name.c_str());
      std::_Exit(2);
    }
  }
}

cudaError_t start() {
  // The real runtime refuses too, without a call to the driver.
  if (machine().forked) return note(cudaErrorInitializationError);
  static const CUresult result = [] {
    standin_print_truth_at_exit();
    return cuInit(0);
  }();
  return note(result);
}

cudaError_t check_device(int device) {
  if (const cudaError_t error = start()) return error;
  return note(device >= 0 && device < machine().settings.devices ? cudaSuccess
                                                                 : cudaErrorInvalidDevice);
}

cudaDeviceProp properties_of(int device) {
  cudaDeviceProp p{};
  cuDeviceGetName(p.name, sizeof(p.name), device);
  cuDeviceGetUuid(&p.uuid, device);
  cuDeviceGetAttribute(&p.major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
  cuDeviceGetAttribute(&p.minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
  p.multiProcessorCount = kMultiprocessors;
  p.totalGlobalMem = size_t{80} << 30;
  p.l2CacheSize = 50 << 20;
  p.warpSize = 32;
  p.maxThreadsPerBlock = 1024;
  p.maxThreadsPerMultiProcessor = 2048;
  p.maxBlocksPerMultiProcessor = 32;
  p.regsPerBlock = p.regsPerMultiprocessor = 65536;
  p.sharedMemPerBlock = 48 << 10;
  p.sharedMemPerBlockOptin = 227 << 10;
  p.sharedMemPerMultiprocessor = 228 << 10;
  p.maxThreadsDim[0] = p.maxThreadsDim[1] = 1024;
  p.maxThreadsDim[2] = 64;
  p.maxGridSize[0] = INT32_MAX;
  p.maxGridSize[1] = p.maxGridSize[2] = 65535;
  p.unifiedAddressing = p.concurrentKernels = 1;
  p.pciBusID = device;
  return p;
}

CUresult unsupported() { return CUDA_ERROR_NOT_SUPPORTED; }

}  // namespace

cudaError_t note(cudaError_t error) {
  if (error != cudaSuccess && error != cudaErrorNotReady) t_last_error = error;
  return error;
}

cudaError_t enter() {
  return this_thread().current != nullptr && !machine().forked ? cudaSuccess : cudaSetDevice(0);
}

int current_device() {
  return this_thread().current != nullptr ? this_thread().current->device : 0;
}

}  // namespace standin::runtime

using namespace standin;
using namespace standin::runtime;

extern "C" {

cudaError_t cudaGetLastError() { return std::exchange(t_last_error, cudaSuccess); }
cudaError_t cudaPeekAtLastError() { return t_last_error; }

cudaError_t cudaRuntimeGetVersion(int* version) {
  *version = kRuntimeVersion;
  return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int* version) { return cudaRuntimeGetVersion(version); }

// PyTorch looks up many functions that it never calls, and insists on finding them.
cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function,
                                             unsigned /*version*/, unsigned long long /*flags*/,
                                             cudaDriverEntryPointQueryResult* status) {
  static void* const driver = ::dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  *function = ::dlsym(driver, (std::string(name) + "_v2").c_str());
  if (*function == nullptr) *function = ::dlsym(driver, name);
  if (*function == nullptr) *function = reinterpret_cast<void*>(unsupported);
  if (status != nullptr) *status = cudaDriverEntryPointSuccess;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = 0;
  if (const cudaError_t error = start()) return error;
  return note(cuDeviceGetCount(count));
}

cudaError_t cudaGetDevice(int* device) {
  *device = current_device();
  return start();
}

cudaError_t cudaSetDevice(int device) {
  if (const cudaError_t error = check_device(device)) return error;
  CUcontext context = nullptr;
  if (const CUresult result = cuDevicePrimaryCtxRetain(&context, device)) return note(result);
  return note(cuCtxSetCurrent(context));
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  if (const cudaError_t error = check_device(device)) return error;
  *properties = properties_of(device);
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  if (const cudaError_t error = check_device(device)) return error;
  if (cuDeviceGetAttribute(value, static_cast<CUdevice_attribute>(attribute), device) == 0) {
    return cudaSuccess;
  }
  const cudaDeviceProp p = properties_of(device);
  const std::map<cudaDeviceAttr, size_t> values = {
      {cudaDevAttrWarpSize, p.warpSize},
      {cudaDevAttrMaxThreadsPerBlock, p.maxThreadsPerBlock},
      {cudaDevAttrMaxThreadsPerMultiProcessor, p.maxThreadsPerMultiProcessor},
      {cudaDevAttrMaxGridDimX, p.maxGridSize[0]},
      {cudaDevAttrMaxSharedMemoryPerBlock, p.sharedMemPerBlock},
      {cudaDevAttrMaxSharedMemoryPerBlockOptin, p.sharedMemPerBlockOptin},
      {cudaDevAttrMaxSharedMemoryPerMultiprocessor, p.sharedMemPerMultiprocessor}};
  // Most others ask whether the device has some feature.
  *value = values.contains(attribute) ? static_cast<int>(values.at(attribute)) : 0;
  return cudaSuccess;
}

cudaError_t cudaDeviceCanAccessPeer(int* can, int device, int peer) {
  *can = 0;
  return check_device(std::max(device, peer));
}

cudaError_t cudaDeviceSynchronize() { return forward(cuCtxSynchronize); }

}  // extern "C"
