#include "gpu/activity.h"

#include <algorithm>

#include "base/clock.h"
#include "gpu/activity_record.h"
#include "gpu/buffer_pool.h"
#include "gpu/cupti_api.h"
#include "gpu/devices.h"
#include "gpu/kernel_names.h"
#include "gpu/outbox.h"
#include "gpu/settings.h"

namespace sprof::gpu {
namespace {

// With kernels alone, CUDA graphs leak device memory.
constexpr CUpti_ActivityKind kKinds[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                         CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMSET};
constexpr size_t kTypicalRecordSize = 216;
constexpr size_t kBatchSize = 1280;
constexpr size_t kFewestRecords = 32;

constinit BufferPool g_pool;
constinit std::add_pointer_t<void()> g_on_filled = nullptr;
constinit std::atomic<uint64_t> g_requested_ns = 0;
constinit std::atomic<size_t> g_record_limit = kFewestRecords;
constinit std::atomic<uint32_t> g_last_launch = 0;
constinit std::array<std::atomic<uint32_t>, 64> g_recent_launches{};
constinit std::atomic<bool> g_modules_changed = false;

// Of the most recent ones only.
uint32_t count_launches_after(uint32_t launch) {
  return static_cast<uint32_t>(std::ranges::count_if(g_recent_launches, [&](const auto& recent) {
    return recent.load() != 0 && static_cast<int32_t>(recent.load() - launch) > 0;
  }));
}

// Notices when launches go on and records do not.
class GapWatch {
 public:
  void note_record(uint32_t launch) {
    if (static_cast<int32_t>(launch - newest_launch_) > 0) newest_launch_ = launch;
    silent_flushes_ = 0;
  }

  void check(bool at_end) {
    // A plain flush holds back a buffer whose last kernel is still running, so it takes many.
    constexpr int32_t kManyLaunches = 20'000;
    constexpr uint32_t kManyFlushes = 15;
    const uint32_t last = g_last_launch.load(std::memory_order_relaxed);
    const auto behind = last != 0 ? static_cast<int32_t>(last - newest_launch_) : 0;
    silent_flushes_ = behind > 0 ? silent_flushes_ + 1 : 0;
    // The last few may have failed, or been empty graphs.
    constexpr uint32_t kFewLaunches = 4;
    const uint32_t unanswered = behind > 0 ? count_launches_after(newest_launch_) : 0;
    const bool is_gap = at_end ? unanswered > kFewLaunches
                               : behind > kManyLaunches && silent_flushes_ > kManyFlushes;
    if (!is_gap || has_reported_) return;
    has_reported_ = true;
    report(Problem::kRecordsStopped, g_settings.samples_pcs ? 1 : 0);
  }

  [[nodiscard]] bool is_silent() const { return has_reported_; }

 private:
  uint32_t newest_launch_ = 0;
  uint32_t silent_flushes_ = 0;
  bool has_reported_ = false;
};

// Turns records into the recorder's messages.
class RecordReader {
 public:
  void read(std::span<uint8_t> buffer) {
    if (g_modules_changed.exchange(false)) names_.forget_addresses();
    follow_clock();
    for (CUpti_Activity* next = nullptr;
         !buffer.empty() && g_api.usable.load(std::memory_order_relaxed) &&
         g_api.cuptiActivityGetNextRecord(buffer.data(), buffer.size(), &next) == CUPTI_SUCCESS;) {
      if (const std::optional<ActivityRecord> record = decode(next)) add(*record);
    }
    send_batch();
  }

  // The offset changes only when it must, as each change shifts intervals against one another.
  void follow_clock() {
    constexpr int64_t kDriftNs = kNsPerMs;
    constexpr int64_t kJumpNs = 100 * kNsPerMs;
    uint64_t best_gap_ns = ~0ULL;
    now_ns_ = monotonic_ns();
    if (!g_api.usable.load()) return;
    uint64_t offset_ns = 0;
    for (int attempt = 0; attempt < 3; ++attempt) {
      uint64_t theirs_ns = 0;
      const uint64_t before_ns = monotonic_ns();
      if (g_api.cuptiGetTimestamp(&theirs_ns) != CUPTI_SUCCESS) return;
      const uint64_t gap_ns = monotonic_ns() - before_ns;
      if (gap_ns < best_gap_ns) offset_ns = before_ns + gap_ns / 2 - theirs_ns;
      best_gap_ns = std::min(best_gap_ns, gap_ns);
    }
    const int64_t change_ns = std::abs(static_cast<int64_t>(offset_ns - offset_ns_));
    if (has_offset_ && change_ns < kDriftNs + static_cast<int64_t>(best_gap_ns)) return;
    if (has_offset_ && change_ns > kJumpNs) report(Problem::kClockJumped);
    former_offset_ns_ = has_offset_ ? offset_ns_ : offset_ns;
    offset_ns_ = offset_ns;
    has_offset_ = true;
  }

  GapWatch gaps;
  uint64_t invalid = 0;
  uint64_t kernel_ns = 0;

 private:
  void add(const ActivityRecord& record) {
    // Copies may go on where kernel records have stopped.
    if (!record.is_transfer || record.is_in_graph) gaps.note_record(record.launch);
    if (record.start_ns == 0 || record.end_ns < record.start_ns || record.device >= kMaxDevices) {
      ++invalid;
      return;
    }
    announce_device(record.device);
    const uint32_t name = names_.id_of(record.name, record.is_transfer);
    const uint64_t duration_ns = record.end_ns - record.start_ns;
    kernel_ns += record.is_transfer ? 0 : duration_ns;
    const uint64_t start_ns = own_time(record.start_ns);
    intervals_[interval_count_++] = {start_ns, start_ns + duration_ns, name, record.device};
    if (const std::optional<uint64_t> weight_ns =
            g_launch_sampler.weigh(record.launch, duration_ns)) {
      times_[time_count_++] = {*weight_ns, record.launch, static_cast<uint16_t>(name),
                               record.is_in_graph};
    }
    if (interval_count_ == kBatchSize) send_batch();
  }

  // After a jump, the record may be from either side of it. The recent past is the likelier.
  [[nodiscard]] uint64_t own_time(uint64_t theirs_ns) const {
    const auto age_by = [&](uint64_t offset_ns) {
      return now_ns_ + kNsPerMs - (theirs_ns + offset_ns);
    };
    const bool is_older = age_by(former_offset_ns_) + kNsPerSecond < age_by(offset_ns_) &&
                          age_by(former_offset_ns_) < age_by(offset_ns_);
    return theirs_ns + (is_older ? former_offset_ns_ : offset_ns_);
  }

  // A graph runs the same kernel many times over.
  std::span<const LaunchTime> merge_times() {
    const auto key_of = [](const LaunchTime& time) {
      return uint64_t{time.launch} << 16 | time.name;
    };
    const std::span times(times_.data(), time_count_);
    std::ranges::sort(times, {}, key_of);
    size_t count = 0;
    for (const LaunchTime& time : times) {
      if (count != 0 && key_of(times[count - 1]) == key_of(time)) {
        times[count - 1].weight_ns += time.weight_ns;
      } else {
        times[count++] = time;
      }
    }
    return times.first(count);
  }

  void send_batch() {
    if (interval_count_ != 0) {
      send(IntervalsMessage{g_pool.oldest_unread_ns()},
           std::as_bytes(std::span(intervals_.data(), interval_count_)));
    }
    if (time_count_ != 0) send(LaunchTimesMessage{}, std::as_bytes(merge_times()));
    interval_count_ = time_count_ = 0;
  }

  KernelNames names_;
  uint64_t offset_ns_ = 0;
  uint64_t former_offset_ns_ = 0;
  uint64_t now_ns_ = 0;
  bool has_offset_ = false;
  size_t interval_count_ = 0;
  size_t time_count_ = 0;
  std::array<Interval, kBatchSize> intervals_{};
  std::array<LaunchTime, kBatchSize> times_{};
};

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
  g_on_filled = on_filled;
  if (!g_pool.create()) return check(CUPTI_ERROR_OUT_OF_MEMORY, "mmap", Problem::kTracingFailed);
  // CUPTI is left to zero buffers: a promise of zeroed ones would bind torch.profiler too.
  // Otherwise each thread that ever launched would pin a buffer.
  set_attribute(CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER, 0);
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

void note_launch(uint32_t launch) noexcept {
  g_last_launch.store(launch, std::memory_order_relaxed);
  g_recent_launches[launch * 0x9e3779b9U >> 26].store(launch, std::memory_order_relaxed);
}

void note_modules_changed() noexcept { g_modules_changed.store(true); }

void read_buffers() noexcept {
  // Bounded, so that a job that fills them as fast cannot keep us from our other work.
  constexpr int kMostAtOnce = 256;
  for (int count = 0; count < kMostAtOnce; ++count) {
    if (!g_pool.read_one([](std::span<uint8_t> buffer) { g_reader.read(buffer); })) break;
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
    g_reader.gaps.note_record(g_last_launch.load());
  }
  if (g_reader.invalid != 0) report(Problem::kRecordsInvalid, g_reader.invalid);
  g_reader.invalid = 0;
  g_reader.gaps.check(forced);
}

bool records_were_taken_over() noexcept { return g_reader.gaps.is_silent(); }

uint64_t traced_kernel_ns() noexcept { return g_reader.kernel_ns; }

}  // namespace sprof::gpu
