// The stand-in CUPTI's activity records and their buffers.

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <optional>
#include <random>
#include <thread>

#include "base/bytes.h"
#include "tests/cuda/control.h"
#include "tests/cuda/cupti_parts.h"

namespace standin {
namespace {

// As in the real CUPTI, work takes its place in a buffer when it is launched, and the buffer is
// held until all of it has ended.
struct Buffer {
  uint8_t* bytes = nullptr;
  size_t size = 0;
  size_t most_records = 0;
  size_t used = 0;
  uint64_t complete_at = 0;
  const void* filler = nullptr;  // The thread that is filling it, or `State` if any may.
  std::vector<Work> records;
};

struct State {
  CUpti_BuffersCallbackRequestFunc request = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;
  bool displaced = false;
  bool promised_zeroed = false;
  std::optional<bool> per_thread;
  std::set<CUpti_ActivityKind> kinds;
  std::list<Buffer> buffers;
  size_t dropped = 0;
  uint64_t recorded = 0;
  uint64_t written = 0;
  std::minstd_rand random{1};
};

State& state() {
  static auto* const instance = new State;
  return *instance;
}

bool is_nth(uint64_t number, int64_t every) { return every != 0 && number % every == 0; }

// 0 for a kind that the stand-in never writes. Later versions only add fields at the end.
size_t record_size(CUpti_ActivityKind kind) {
  const int64_t version = machine().settings.version;
  switch (kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
      // The last step is made up: it stands for any version that is yet to come.
      return sizeof(CUpti_ActivityKernel9) +
             8 * ((version >= kCupti13_0) + (version >= kCupti13_1) + (version >= kCupti13_3));
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      return sizeof(CUpti_ActivityMemcpy5) + (version >= kCupti12_8 ? 8 : 0);
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      return sizeof(CUpti_ActivityMemcpyPtoP4);
    case CUPTI_ACTIVITY_KIND_MEMSET:
      return sizeof(CUpti_ActivityMemset4);
    default:
      return 0;
  }
}

template <typename Record>
Record& write_common(uint8_t* at, const Work& work, uint64_t start, uint64_t end) {
  auto& record = *reinterpret_cast<Record*>(at);
  record.kind = work.kind;
  record.start = start;
  record.end = end;
  record.deviceId = work.stream->context->device;
  record.contextId = work.stream->context->id;
  record.streamId = work.stream->id;
  record.correlationId = machine().settings.stray_correlation_ids ? 0 : work.correlation_id;
  record.graphId = work.graph_id;
  record.graphNodeId = work.graph_node_id;
  return record;
}

void write_record(uint8_t* at, const Work& work, uint64_t start, uint64_t end) {
  if (work.kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
    auto& copy = write_common<CUpti_ActivityMemcpy5>(at, work, start, end);
    copy.copyKind = work.copy_kind;
    copy.bytes = work.bytes;
    const auto memory = [&](CUpti_ActivityMemcpyKind host_side) {
      return work.copy_kind == host_side ? CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE
                                         : CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
    };
    copy.srcKind = memory(CUPTI_ACTIVITY_MEMCPY_KIND_HTOD);
    copy.dstKind = memory(CUPTI_ACTIVITY_MEMCPY_KIND_DTOH);
  } else if (work.kind == CUPTI_ACTIVITY_KIND_MEMCPY2) {
    auto& copy = write_common<CUpti_ActivityMemcpyPtoP4>(at, work, start, end);
    copy.copyKind = work.copy_kind;
    copy.bytes = work.bytes;
    copy.srcKind = copy.dstKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
    copy.srcDeviceId = copy.deviceId;
    copy.dstDeviceId = copy.deviceId + 1;
  } else if (work.kind == CUPTI_ACTIVITY_KIND_MEMSET) {
    write_common<CUpti_ActivityMemset4>(at, work, start, end).bytes = work.bytes;
  } else {
    auto& kernel = write_common<CUpti_ActivityKernel9>(at, work, start, end);
    kernel.name = work.function->record_name;
    kernel.gridX = kernel.gridY = kernel.gridZ = kernel.blockX = kernel.blockY = kernel.blockZ = 1;
  }
}

void deliver(Buffer& buffer, uint64_t now) {
  const Settings& settings = machine().settings;
  if (settings.shuffle_records) std::ranges::shuffle(buffer.records, state().random);
  uint8_t* at = buffer.bytes;
  for (const Work& work : buffer.records) {
    uint64_t start = cupti_time(work.start);
    uint64_t end = cupti_time(work.end());
    if (is_nth(++state().written, settings.zero_times_every) || work.end() > now) {
      start = end = 0;
      ++machine().truth.counts["invalid_records"];
    } else if (is_nth(state().written, settings.backward_times_every)) {
      end = start - 1;
      ++machine().truth.counts["invalid_records"];
    } else if (!state().displaced) {
      ++work.totals->delivered_calls;
      work.totals->delivered_ns += work.duration_ns;
    }
    write_record(at, work, start, end);
    at += record_size(work.kind);
  }
  state().complete(nullptr, 0, buffer.bytes, buffer.size, buffer.used);
}

// A buffer that the client never gave, with a kernel that nobody launched.
void deliver_foreign_buffer(uint64_t now) {
  constexpr size_t kSize = 4096;
  auto* bytes = static_cast<uint8_t*>(std::calloc(1, kSize));
  auto& kernel = *reinterpret_cast<CUpti_ActivityKernel9*>(bytes);
  kernel.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
  kernel.name = "foreign_kernel";
  kernel.start = cupti_time(now) - 1'000'000;
  kernel.end = cupti_time(now);
  ++machine().truth.counts["foreign_buffers"];
  state().complete(nullptr, 0, bytes, kSize, record_size(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
}

template <typename Predicate>
void deliver_if(uint64_t now, Predicate is_due) {
  std::list<Buffer>& buffers = state().buffers;
  std::list<Buffer> due;
  for (auto each = buffers.begin(); each != buffers.end();) {
    const auto buffer = each++;
    if (is_due(*buffer)) due.splice(due.end(), buffers, buffer);
  }
  if (machine().settings.shuffle_records) due.reverse();
  for (Buffer& buffer : due) deliver(buffer, now);
}

void deliver_full_buffers(uint64_t now) {
  deliver_if(now,
             [&](const Buffer& each) { return each.filler == nullptr && each.complete_at <= now; });
}

Buffer* request_buffer(const void* filler) {
  Buffer buffer;
  state().request(&buffer.bytes, &buffer.size, &buffer.most_records);
  if (buffer.bytes == nullptr || buffer.size == 0) {
    ++machine().truth.counts["declined_buffers"];
    if (machine().settings.version >= kCupti12_9) return nullptr;
    violation("declined a buffer request, which crashes this version");
    std::raise(SIGSEGV);
  }
  const auto overlaps = [&](const Buffer& held) {
    return held.bytes < buffer.bytes + buffer.size && buffer.bytes < held.bytes + held.size;
  };
  const auto is_zeroed = [&] {
    return buffer.bytes[0] == 0 &&
           std::memcmp(buffer.bytes, buffer.bytes + 1, buffer.size - 1) == 0;
  };
  if (sprof::address_of(buffer.bytes) % 8 != 0) violation("an activity buffer is not aligned");
  if (std::ranges::any_of(state().buffers, overlaps)) violation("gave a buffer that CUPTI holds");
  if (!state().promised_zeroed || state().displaced) {
    std::memset(buffer.bytes, 0, buffer.size);
  } else if (!is_zeroed()) {
    violation("an activity buffer is not zeroed, as was promised");
  }
  const auto limit = static_cast<size_t>(machine().settings.records_per_buffer);
  if (buffer.most_records == 0) buffer.most_records = ~size_t{0};
  if (limit != 0) buffer.most_records = std::min(buffer.most_records, limit);
  buffer.filler = filler;
  return &state().buffers.emplace_back(std::move(buffer));
}

// Null if the client has none to give.
Buffer* buffer_with_room(size_t size, uint64_t now) {
  const bool per_thread = state().per_thread.value_or(machine().settings.version >= kCupti13_0);
  const void* filler = per_thread ? static_cast<void*>(&this_thread()) : &state();
  const auto open = std::ranges::find(state().buffers, filler, &Buffer::filler);
  if (open != state().buffers.end()) {
    if (open->used + size <= open->size && open->records.size() < open->most_records) return &*open;
    open->filler = nullptr;
  }
  deliver_full_buffers(now);
  Buffer* fresh = request_buffer(filler);
  while (fresh == nullptr && machine().settings.wait_for_buffers) {
    machine().mutex.unlock();
    ::usleep(1000);
    machine().mutex.lock();
    deliver_full_buffers(now_ns());
    fresh = request_buffer(filler);
  }
  return fresh != nullptr && size <= fresh->size ? fresh : nullptr;
}

bool may_trace_while_sampling() {
  const Settings& settings = machine().settings;
  return settings.version > kCupti12_8 || (settings.version == kCupti12_8 && settings.update_1);
}

}  // namespace

void activity::record(const Work& work, uint64_t now) {
  const Settings& settings = machine().settings;
  if (!state().kinds.contains(work.kind) || settings.records_stop) return;
  if (work.graph_id != 0 && !(state().kinds.contains(CUPTI_ACTIVITY_KIND_MEMCPY) &&
                              state().kinds.contains(CUPTI_ACTIVITY_KIND_MEMSET))) {
    violation("traced a graph without its copies and sets, which leaks");
  }
  if (work.function != nullptr && sampling::is_enabled(work.stream->context)) {
    if (!may_trace_while_sampling()) {
      return violation("this version cannot trace kernels during PC sampling");
    }
    if (settings.sampling_stops_records) return;
  }
  const size_t size = record_size(work.kind);
  const bool is_lost = is_nth(++state().recorded, settings.drop_records_every);
  Buffer* buffer = is_lost ? nullptr : buffer_with_room(size, now);
  if (buffer == nullptr) {
    ++state().dropped;
    ++machine().truth.counts["dropped_records"];
    return;
  }
  buffer->records.push_back(work);
  buffer->used += size;
  buffer->complete_at = std::max(buffer->complete_at, work.end());
  const Buffer& oldest = state().buffers.front();
  if (oldest.filler == nullptr && oldest.complete_at <= now) deliver_full_buffers(now);
}

void activity::disable_all_kinds() { state().kinds.clear(); }

}  // namespace standin

using namespace standin;

extern "C" {

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute attribute, size_t* size,
                                      void* value) {
  const Lock held = lock();
  if (const CUptiResult result = admit(__func__)) return result;
  if (size == nullptr || value == nullptr) return reject(__func__, "null argument");
  if (is_jobs_turn()) return CUPTI_SUCCESS;
  const bool zeroed = attribute == CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER;
  if (!zeroed && attribute != CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER) {
    return reject(__func__, "an attribute that the stand-in does not play");
  }
  if (*size != sizeof(uint8_t)) {
    return reject(__func__, "wrong size", CUPTI_ERROR_PARAMETER_SIZE_NOT_SUFFICIENT);
  }
  if (!zeroed && machine().settings.version < kCupti12_4)
    return reject(__func__, "no such attribute");
  const bool on = *static_cast<uint8_t*>(value) != 0;
  if (zeroed) {
    state().promised_zeroed = on;
  } else if (state().request == nullptr) {
    state().per_thread = on;
  } else {
    return reject(__func__, "called after the buffer callbacks", CUPTI_ERROR_INVALID_OPERATION);
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  const Lock held = lock();
  note_client(reinterpret_cast<const void*>(request));
  if (const CUptiResult result = admit(__func__)) return result;
  if (request == nullptr || complete == nullptr) return reject(__func__, "null callback");
  if (request != state().request && !state().buffers.empty()) {
    violation("a buffer of the first client is left for the second");
  }
  state().request = request;
  state().complete = complete;
  state().displaced = is_jobs_turn();
  return CUPTI_SUCCESS;
}

// Full buffers come by themselves at the next launch, or from the thread that this starts.
CUptiResult cuptiActivityFlushPeriod(uint32_t milliseconds) {
  const Lock held = lock();
  if (const CUptiResult result = admit(__func__)) return result;
  static std::once_flag once;
  std::call_once(once, [&] {
    std::thread([milliseconds] {
      for (;; ::usleep(1000 * milliseconds)) {
        const Lock held_there = lock();
        deliver_full_buffers(now_ns());
      }
    }).detach();
  });
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  const Lock held = lock();
  if (const CUptiResult result = admit(__func__)) return result;
  if (record_size(kind) == 0 && is_jobs_turn()) return CUPTI_SUCCESS;
  if (record_size(kind) == 0) {
    return reject(__func__, "a kind that is dear or serializes", CUPTI_ERROR_INVALID_KIND);
  }
  if (state().request == nullptr) {
    return reject(__func__, "called before the buffer callbacks", CUPTI_ERROR_INVALID_OPERATION);
  }
  state().kinds.insert(kind);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  const Lock held = lock();
  if (const CUptiResult result = admit(__func__)) return result;
  if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && machine().settings.version == kCupti13_0 &&
      !is_jobs_turn()) {
    violation("disabled kernel records, which can deadlock this version");
  }
  state().kinds.erase(kind);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flags) {
  const Lock held = lock();
  // A client may ask this way whether another has been here.
  if (state().complete == nullptr && flags == 0) return CUPTI_ERROR_INVALID_OPERATION;
  if (const CUptiResult result = admit(__func__)) return result;
  if (flags > CUPTI_ACTIVITY_FLAG_FLUSH_FORCED) return reject(__func__, "unknown flags");
  if (state().complete == nullptr) {
    return reject(__func__, "called before the buffer callbacks", CUPTI_ERROR_INVALID_OPERATION);
  }
  check_capture(__func__);
  if (machine().settings.version == kCupti13_0) ++machine().truth.counts["risky_flushes"];
  const bool forced = flags != 0;
  if (forced && sampling::is_enabled_anywhere()) violation("forced a flush during PC sampling");
  ++machine().truth.counts[forced ? "forced_flushes" : "flushes"];
  const uint64_t now = now_ns();
  if (machine().settings.foreign_buffers) deliver_foreign_buffer(now);
  deliver_if(now, [&](const Buffer& each) { return forced || each.complete_at <= now; });
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t valid, CUpti_Activity** record) {
  if (buffer == nullptr || record == nullptr) return reject(__func__, "null argument");
  size_t next = 0;
  if (*record != nullptr) {
    next = sprof::address_of(*record) - sprof::address_of(buffer);
    if (next >= valid) return reject(__func__, "the last record is not in this buffer");
    next += record_size((*record)->kind);
  }
  if (next >= valid) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  auto* found = reinterpret_cast<CUpti_Activity*>(buffer + next);
  if (record_size(found->kind) == 0) {
    return reject(__func__, "read past the valid records", CUPTI_ERROR_INVALID_KIND);
  }
  *record = found;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext /*context*/, uint32_t /*stream*/,
                                              size_t* dropped) {
  const Lock held = lock();
  if (const CUptiResult result = admit(__func__)) return result;
  if (dropped == nullptr) return reject(__func__, "null result");
  *dropped = std::exchange(state().dropped, 0);
  return CUPTI_SUCCESS;
}

}  // extern "C"
