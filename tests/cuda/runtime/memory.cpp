// The stand-in runtime's memory, copies and fills.

#include <sys/mman.h>

#include <cstring>

#include "base/bytes.h"
#include "tests/cuda/driver.h"
#include "tests/cuda/runtime/library.h"
#include "tests/cuda/runtime/runtime.h"

namespace standin::runtime {
namespace {

struct Block {
  size_t size = 0;
  cudaMemoryType type = cudaMemoryTypeUnregistered;  // That is, pageable.
  CUcontext context = nullptr;
};

std::map<uintptr_t, Block>& blocks() {
  static auto* const by_address = new std::map<uintptr_t, Block>;
  return *by_address;
}

Block block_at(const void* pointer) {
  const Lock held = lock();
  const auto next = blocks().upper_bound(sprof::address_of(pointer));
  if (next == blocks().begin()) return {};
  const auto& [start, block] = *std::prev(next);
  return sprof::address_of(pointer) - start < block.size ? block : Block{};
}

void add_block(void* start, size_t size, cudaMemoryType type) {
  const Lock held = lock();
  blocks()[sprof::address_of(start)] = {size, type, this_thread().current};
  if (type == cudaMemoryTypeDevice) this_thread().current->allocated += size;
}

// Device memory is only a range of addresses, and takes none of the host's.
cudaError_t allocate(void** out, size_t size, cudaMemoryType type) {
  *out = nullptr;
  if (const cudaError_t error = enter(); error != cudaSuccess || size == 0) return error;
  void* start = MAP_FAILED;
  if (type == cudaMemoryTypeHost) {
    cuMemHostAlloc(&start, size, 0);
  } else {
    start = ::mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  }
  if (start == MAP_FAILED) return note(cudaErrorMemoryAllocation);
  add_block(start, size, type);
  *out = start;
  return cudaSuccess;
}

// Like the real calls, it waits for the device.
cudaError_t release(void* start) {
  if (const cudaError_t error = enter(); error != cudaSuccess || start == nullptr) return error;
  cuCtxSynchronize();
  Lock held = lock();
  const auto entry = blocks().extract(sprof::address_of(start));
  if (entry.empty()) return note(cudaErrorInvalidValue);
  const Block& block = entry.mapped();
  if (block.type == cudaMemoryTypeHost) {
    held.unlock();
    return note(cuMemFreeHost(start));
  }
  block.context->allocated -= block.size;
  ::munmap(start, block.size);
  return cudaSuccess;
}

CUdeviceptr on_device(const void* pointer) { return sprof::address_of(pointer); }

// Checks of arguments, such as those of torch.distributions, pass if all() is true.
void read_back(void* to, size_t bytes) {
  std::memset(to, bytes == 1 && just_reduced_with_and() ? 1 : 0, bytes);
}

// The driver takes a nanosecond for each byte, so it is given a duration in place of the size.
CUresult copy(void* to, const void* from, size_t bytes, CUstream stream) {
  const Block target = block_at(to);
  const Block source = block_at(from);
  const bool to_device = target.type == cudaMemoryTypeDevice;
  const bool from_device = source.type == cudaMemoryTypeDevice;
  const auto size = static_cast<double>(bytes);
  if (!to_device && !from_device) {
    std::memmove(to, from, bytes);
    return CUDA_SUCCESS;
  }
  if (to_device && from_device) {
    if (target.context == source.context) {
      return cuMemcpyDtoDAsync(on_device(to), on_device(from), cost::of_bytes(2 * size), stream);
    }
    return cuMemcpyPeerAsync(on_device(to), target.context, on_device(from), source.context,
                             cost::of_bytes(size, cost::kPinnedBytes), stream);
  }
  const bool is_pinned = (to_device ? source : target).type == cudaMemoryTypeHost;
  const uint64_t ns = cost::of_bytes(size, is_pinned ? cost::kPinnedBytes : cost::kPageableBytes);
  const CUresult result = to_device ? cuMemcpyHtoDAsync(on_device(to), from, ns, stream)
                                    : cuMemcpyDtoHAsync(to, on_device(from), ns, stream);
  if (from_device) read_back(to, bytes);
  // The driver stages a small pageable source and returns.
  constexpr size_t kStagedBytes = 64 << 10;
  if (!is_pinned && (from_device || bytes > kStagedBytes)) {
    wait_for(stream != nullptr ? stream : &this_thread().current->streams.front());
  }
  return result;
}

// A transfer costs the host as much as a launch does.
cudaError_t begin_transfer() {
  spend_host_time(machine().settings.launch_cost_ns);
  return enter();
}

}  // namespace
}  // namespace standin::runtime

using namespace standin;
using namespace standin::runtime;

extern "C" {

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  return forward(cuMemGetInfo, free, total);
}

cudaError_t cudaMalloc(void** out, size_t size) {
  size_t free = 0;
  size_t total = 0;
  if (const cudaError_t error = cudaMemGetInfo(&free, &total)) return error;
  return size <= free ? allocate(out, size, cudaMemoryTypeDevice) : note(cudaErrorMemoryAllocation);
}

cudaError_t cudaHostAlloc(void** out, size_t size, unsigned /*flags*/) {
  return allocate(out, size, cudaMemoryTypeHost);
}

cudaError_t cudaMallocHost(void** out, size_t size) { return cudaHostAlloc(out, size, 0); }
cudaError_t cudaFree(void* start) { return release(start); }
cudaError_t cudaFreeHost(void* start) { return release(start); }

cudaError_t cudaHostRegister(void* start, size_t size, unsigned /*flags*/) {
  if (const cudaError_t error = enter()) return error;
  add_block(start, size, cudaMemoryTypeHost);
  return cudaSuccess;
}

cudaError_t cudaHostUnregister(void* start) {
  const Lock held = lock();
  const bool was_known = blocks().erase(sprof::address_of(start)) != 0;
  return note(was_known ? cudaSuccess : cudaErrorHostMemoryNotRegistered);
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  const Block block = block_at(pointer);
  *attributes = {};
  attributes->type = block.type;
  attributes->device = block.context != nullptr ? block.context->device : cudaInvalidDeviceId;
  if (block.context != nullptr) attributes->devicePointer = const_cast<void*>(pointer);
  if (block.type != cudaMemoryTypeDevice) attributes->hostPointer = const_cast<void*>(pointer);
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind /*kind*/,
                            cudaStream_t stream) {
  if (const cudaError_t error = begin_transfer()) return error;
  return note(copy(to, from, bytes, driver_stream(stream)));
}

cudaError_t cudaMemcpyPeerAsync(void* to, int /*to_device*/, const void* from, int /*from_device*/,
                                size_t bytes, cudaStream_t stream) {
  return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream);
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  if (const cudaError_t error = cudaMemcpyAsync(to, from, bytes, kind, nullptr)) return error;
  wait_for(&this_thread().current->streams.front());
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  if (const cudaError_t error = begin_transfer()) return error;
  const uint64_t ns = cost::of_bytes(static_cast<double>(bytes));
  return note(cuMemsetD8Async(on_device(to), value, ns, driver_stream(stream)));
}

cudaError_t cudaMemset(void* to, int value, size_t bytes) {
  return cudaMemsetAsync(to, value, bytes, nullptr);
}

}  // extern "C"
