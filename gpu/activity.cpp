#include "gpu/activity.h"

#include <algorithm>
#include <utility>

#include "base/clock.h"
#include "gpu/buffer_pool.h"
#include "gpu/cupti_api.h"
#include "gpu/gap_watch.h"
#include "gpu/outbox.h"
#include "gpu/record_reader.h"

namespace sprof::gpu {
namespace {

// With kernels alone, CUDA graphs leak device memory.
constexpr CUpti_ActivityKind kKinds[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                         CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMSET};
constexpr size_t kTypicalRecordSize = 216;
constexpr size_t kFewestRecords = 32;

constinit BufferPool g_pool;
constinit std::add_pointer_t<void()> g_on_filled = nullptr;
constinit std::atomic<uint64_t> g_requested_ns = 0;
constinit std::atomic<size_t> g_record_limit = kFewestRecords;
constinit GapWatch g_gaps;
constinit RecordReader g_reader;

// A busy GPU always has an unfinished record in the current buffer, which then comes only when it
// is full. So a job of few long kernels gets buffers that fill soon.
size_t next_record_limit() {
  const uint64_t now_ns = monotonic_ns();
  const uint64_t pause_ns = now_ns - g_requested_ns.exchange(now_ns);
  size_t limit = g_record_limit.load();
  if (pause_ns < kNsPerSecond / 4) limit = std::min(4 * limit, 64 * kFewestRecords);
  if (pause_ns > 2 * kNsPerSecond) limit = std::max(limit / 4, kFewestRecords);
  g_record_limit.store(limit);
  return limit * kTypicalRecordSize < BufferPool::kBufferSize ? limit : 0;
}

void CUPTIAPI on_buffer_requested(uint8_t** buffer, size_t* size, size_t* record_limit) {
  // Before CUDA 12.9, declining crashes the job.
  *buffer = g_pool.lend(g_api.version < kCuda129);
  *size = *buffer != nullptr ? BufferPool::kBufferSize : 0;
  *record_limit = next_record_limit();
}

void CUPTIAPI on_buffer_completed(CUcontext /*context*/, uint32_t /*stream*/, uint8_t* buffer,
                                  size_t /*size*/, size_t used) {
  g_pool.take_back(buffer, used);
  g_on_filled();
}

void set_attribute(CUpti_ActivityAttribute attribute, uint8_t value) {
  size_t size = sizeof(value);
  g_api.cuptiActivitySetAttribute(attribute, &size, &value);
}

}  // namespace

constinit LaunchSampler g_launch_sampler;

bool register_buffers(void (*on_filled)()) noexcept {
  const bool is_first = std::exchange(g_on_filled, on_filled) == nullptr;
  g_reader.forget_names();
  g_gaps.excuse_all();
  if (!g_pool.create()) return check(CUPTI_ERROR_OUT_OF_MEMORY, "mmap", Problem::kTracingFailed);
  // CUPTI is left to zero buffers: a promise of zeroed ones would bind torch.profiler too.
  // Otherwise each thread that ever launched would pin a buffer. It can only be set at first.
  if (is_first) set_attribute(CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER, 0);
  return check(g_api.cuptiActivityRegisterCallbacks(on_buffer_requested, on_buffer_completed),
               "cuptiActivityRegisterCallbacks", Problem::kTracingFailed);
}

bool enable_tracing() noexcept {
  for (const CUpti_ActivityKind kind : kKinds) {
    if (!check(g_api.cuptiActivityEnable(kind), "cuptiActivityEnable", Problem::kTracingFailed)) {
      disable_tracing();
      return false;
    }
  }
  g_api.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY2);
  return true;
}

void disable_tracing() noexcept {
  g_api.cuptiActivityDisable(CUPTI_ACTIVITY_KIND_MEMCPY2);
  for (const CUpti_ActivityKind kind : kKinds) g_api.cuptiActivityDisable(kind);
}

void note_launch(uint32_t launch) noexcept { g_gaps.note_launch(launch); }

void note_modules_changed() noexcept { g_reader.note_modules_changed(); }

void read_buffers() noexcept {
  // Bounded, so that a job that fills them as fast cannot keep us from our other work.
  constexpr int kMostAtOnce = 256;
  const auto read = [](std::span<uint8_t> buffer) {
    g_reader.read(buffer, {g_pool, g_gaps, g_launch_sampler});
  };
  for (int count = 0; count < kMostAtOnce; ++count) {
    if (!g_pool.read_one(read)) break;
  }
}

void flush_activity(bool forced) noexcept {
  if (!g_api.usable.load()) return;
  g_api.cuptiActivityFlushAll(forced ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0);
  read_buffers();
  if (!g_api.usable.load()) return;
  size_t dropped = 0;
  g_api.cuptiActivityGetNumDroppedRecords(nullptr, 0, &dropped);
  dropped += (g_pool.take_sacrificed_bytes() + kTypicalRecordSize - 1) / kTypicalRecordSize;
  if (dropped != 0) {
    report(Problem::kRecordsDropped, dropped);
    g_gaps.excuse_all();
  }
  if (const uint64_t invalid = g_reader.take_invalid()) report(Problem::kRecordsInvalid, invalid);
  g_gaps.check(forced);
}

bool awaits_records() noexcept { return g_gaps.awaits_records(); }

bool records_were_taken_over() noexcept { return g_gaps.is_silent(); }

uint64_t traced_kernel_ns() noexcept { return g_reader.kernel_ns(); }

}  // namespace sprof::gpu
