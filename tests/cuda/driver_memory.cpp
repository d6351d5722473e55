// The stand-in driver's memory. A device's is only counted.

#include <sys/mman.h>

#include "base/bytes.h"
#include "tests/cuda/driver.h"

using namespace standin;

namespace {

constexpr size_t kDeviceBytes = 80 * 1024 * sprof::kMiB;

}  // namespace

extern "C" {

// The address is never used.
CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  if (const CUresult result = check_context(__func__)) return result;
  const Lock held = lock();
  *address = kDeviceBytes + this_thread().current->allocated;
  this_thread().current->allocated += bytes;
  return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  if (const CUresult result = check_context(__func__)) return result;
  *total = kDeviceBytes;
  *free = kDeviceBytes - this_thread().current->allocated;
  return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void** start, size_t bytes, unsigned flags) {
  const cuMemHostAlloc_params parameters{start, bytes, flags};
  return traced(CALL(cuMemHostAlloc), &parameters, nullptr, [&](uint32_t /*correlation_id*/) {
    // Its size goes on a page before it.
    void* pages = ::mmap(nullptr, bytes + sprof::kPageSize, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    *static_cast<size_t*>(pages) = bytes + sprof::kPageSize;
    *start = static_cast<char*>(pages) + sprof::kPageSize;
  });
}

CUresult cuMemFreeHost(void* start) {
  const cuMemFreeHost_params parameters{start};
  return traced(CALL(cuMemFreeHost), &parameters, nullptr, [&](uint32_t /*correlation_id*/) {
    void* pages = static_cast<char*>(start) - sprof::kPageSize;
    ::munmap(pages, *static_cast<size_t*>(pages));
  });
}

// The rest are what PyTorch's expandable segments use. A handle is its size.

CUresult cuMemAddressReserve(CUdeviceptr* address, size_t bytes, size_t /*alignment*/,
                             CUdeviceptr /*wanted*/, unsigned long long /*flags*/) {
  void* start =
      ::mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  *address = sprof::address_of(start);
  return start != MAP_FAILED ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t bytes) {
  ::munmap(sprof::to_pointer<void>(address), bytes);
  return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t bytes,
                     const CUmemAllocationProp* /*properties*/, unsigned long long /*flags*/) {
  if (const CUresult result = check_context(__func__)) return result;
  const Lock held = lock();
  if (this_thread().current->allocated + bytes > kDeviceBytes) return CUDA_ERROR_OUT_OF_MEMORY;
  this_thread().current->allocated += * handle = bytes;
  return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  if (const CUresult result = check_context(__func__)) return result;
  const Lock held = lock();
  this_thread().current->allocated -= handle;
  return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr /*address*/, size_t /*bytes*/, size_t /*offset*/,
                  CUmemGenericAllocationHandle /*handle*/, unsigned long long /*flags*/) {
  return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr /*address*/, size_t /*bytes*/) { return CUDA_SUCCESS; }

CUresult cuMemSetAccess(CUdeviceptr /*address*/, size_t /*bytes*/,
                        const CUmemAccessDesc* /*access*/, size_t /*count*/) {
  return CUDA_SUCCESS;
}
}
