// The stand-in runtime's kernels: their registration by nvcc's stubs, and their launches.

#include <elf.h>

#include <cstring>
#include <unordered_map>

#include "tests/cuda/machine.h"
#include "tests/cuda/runtime/costs.h"
#include "tests/cuda/runtime/runtime.h"

namespace standin::runtime {
namespace {

// As with CUDA's lazy loading, a module is loaded on a device at its first launch there.
struct FatBinary {
  std::map<int, CUmodule> modules;  // By device.
};

struct Kernel {
  FatBinary* binary = nullptr;
  const char* name = nullptr;
  std::map<int, CUfunction> functions{};  // By device.
  bool sleeps = false;                    // It is that of torch.cuda._sleep(cycles).
  bool reduces_with_and = false;
};

struct Registry {
  std::mutex mutex;
  FatBinary libraries;
  std::unordered_map<const void*, Kernel> kernels;  // By host stub, or a library's by name.
};

struct Configuration {
  dim3 grid;
  dim3 block;
  size_t shared_bytes = 0;
  cudaStream_t stream = nullptr;
};

thread_local Configuration t_pushed;
thread_local bool t_reduced_with_and = false;

Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

CUmodule load_empty_module() {
  Elf64_Ehdr header{};
  std::memcpy(header.e_ident, ELFMAG, SELFMAG);
  header.e_ident[EI_CLASS] = ELFCLASS64;
  header.e_ident[EI_DATA] = ELFDATA2LSB;
  header.e_ident[EI_VERSION] = header.e_version = EV_CURRENT;
  header.e_type = ET_EXEC;
  header.e_machine = EM_CUDA;
  header.e_shoff = header.e_ehsize = sizeof(header);
  header.e_shentsize = sizeof(Elf64_Shdr);
  CUmodule module = nullptr;
  cuModuleLoadData(&module, &header);
  return module;
}

CUfunction load(Kernel& kernel) {
  const std::lock_guard held(registry().mutex);
  CUfunction& function = kernel.functions[current_device()];
  if (function != nullptr) return function;
  CUmodule& module = kernel.binary->modules[current_device()];
  if (module == nullptr) module = load_empty_module();
  cuModuleGetFunction(&function, module, kernel.name);
  return function;
}

Kernel* find_kernel(const void* stub) {
  const std::lock_guard held(registry().mutex);
  const auto found = registry().kernels.find(stub);
  return found != registry().kernels.end() ? &found->second : nullptr;
}

cudaError_t launch(Kernel& kernel, const Configuration& how, uint64_t duration_ns) {
  if (const cudaError_t error = enter()) return error;
  t_reduced_with_and = kernel.reduces_with_and;
  void* arguments[] = {&duration_ns};
  return note(cuLaunchKernel(load(kernel), how.grid.x, how.grid.y, how.grid.z, how.block.x,
                             how.block.y, how.block.z, how.shared_bytes, driver_stream(how.stream),
                             arguments, nullptr));
}

cudaError_t launch_stub(const void* stub, const Configuration& how, void** arguments) {
  Kernel* kernel = find_kernel(stub);
  if (kernel == nullptr) return note(cudaErrorInvalidDeviceFunction);
  if (kernel->sleeps) {
    const int64_t cycles = *static_cast<int64_t*>(arguments[0]);
    return launch(*kernel, how, cost::kShortestWorkNs + cycles * 1'000'000 / kClockKilohertz);
  }
  const auto volume = [](dim3 size) { return 1.0 * size.x * size.y * size.z; };
  return launch(*kernel, how, cost::of_threads(volume(how.grid) * volume(how.block)));
}

}  // namespace

bool just_reduced_with_and() { return t_reduced_with_and; }

CUfunction load_library_kernel(const char* name) {
  if (enter() != cudaSuccess) return nullptr;
  Registry& all = registry();
  std::unique_lock held(all.mutex);
  Kernel& kernel = all.kernels.try_emplace(name, Kernel{&all.libraries, name}).first->second;
  held.unlock();
  return load(kernel);
}

}  // namespace standin::runtime

using namespace standin::runtime;

extern "C" {

FatBinary* __cudaRegisterFatBinary(const void* /*image*/) { return new FatBinary; }
void __cudaRegisterFatBinaryEnd(FatBinary* /*binary*/) {}
void __cudaUnregisterFatBinary(FatBinary* /*binary*/) {}
void __cudaRegisterVar() {}
void __cudaRegisterManagedVar() {}

void __cudaRegisterFunction(FatBinary* binary, const void* stub, char* /*function*/,
                            const char* name) {
  const std::lock_guard held(registry().mutex);
  registry().kernels[stub] = {
      .binary = binary,
      .name = name,
      .sleeps = std::strstr(name, "11spin_kernelEl") != nullptr,
      .reduces_with_and = std::strstr(name, "15and_kernel_cuda") != nullptr};
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
  t_pushed = {grid, block, shared, stream};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared,
                                       cudaStream_t* stream) {
  *grid = t_pushed.grid;
  *block = t_pushed.block;
  *shared = t_pushed.shared_bytes;
  *stream = t_pushed.stream;
  return cudaSuccess;
}

// A kernel's handle is its host stub.
cudaError_t __cudaGetKernel(const void** kernel, const void* stub) {
  *kernel = stub;
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                               size_t shared, cudaStream_t stream) {
  return launch_stub(kernel, {grid, block, shared, stream}, arguments);
}

cudaError_t cudaLaunchKernel(const void* stub, dim3 grid, dim3 block, void** arguments,
                             size_t shared, cudaStream_t stream) {
  return launch_stub(stub, {grid, block, shared, stream}, arguments);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* how, const void* stub, void** arguments) {
  return launch_stub(stub, {how->gridDim, how->blockDim, how->dynamicSmemBytes, how->stream},
                     arguments);
}

cudaError_t cudaFuncSetAttribute(const void* /*stub*/, cudaFuncAttribute /*name*/, int /*value*/) {
  return enter();
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* /*stub*/) {
  *attributes = {};
  attributes->maxThreadsPerBlock = 1024;
  attributes->numRegs = 32;
  attributes->ptxVersion = attributes->binaryVersion =
      static_cast<int>(standin::machine().settings.compute_capability);
  return enter();
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* /*stub*/,
                                                          int block_size, size_t /*shared*/) {
  *blocks = std::min(32, 2048 / block_size);
  return enter();
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* stub,
                                                                   int block_size, size_t shared,
                                                                   unsigned /*flags*/) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, stub, block_size, shared);
}

}  // extern "C"
