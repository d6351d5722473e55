#include "sampler/sources/perf/perf_sampler.h"

#include <algorithm>

#include "base/clock.h"
#include "base/hash.h"
#include "sampler/procfs/proc_files.h"
#include "sampler/protocol/perf_attributes.h"

namespace sprof::sampler {
namespace {

// A record's size must fit 16 bits.
constexpr uint32_t kStackCopySize = 60 * kKiB;
constexpr size_t kBufferSize = 1 * kMiB;
constexpr size_t kLeastBufferSize = 128 * kKiB;
// The buffers' memory counts as the recorder's.
constexpr size_t kThreadsWithFullBuffers = 8;
constexpr size_t kMaxThreads = 256;
constexpr uint32_t kSamplesPerDraw = 12;

perf_event_attr attributes_for(const PerfSampler::Settings& settings) {
  perf_event_attr attributes = settings.event
                                   ? counted_event_attributes(*settings.event, settings.period_ns)
                                   : cpu_time_attributes(settings.period_ns);
  attributes.disabled = 0;
  attributes.write_backward = 0;
  attributes.exclude_kernel = settings.includes_system ? 0 : 1;
  attributes.exclude_user = settings.excludes_user ? 1 : 0;
  attributes.mmap = 1;
  attributes.use_clockid = 1;
  attributes.clockid = CLOCK_MONOTONIC;
  attributes.sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN |
                           PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  attributes.exclude_callchain_user = 1;
  attributes.exclude_callchain_kernel = attributes.exclude_kernel;
  attributes.sample_max_stack = kMaxSystemFrames;
  attributes.sample_regs_user = Registers::kPerfMask;
  attributes.sample_stack_user = kStackCopySize;
  return attributes;
}

template <typename T>
T take(Bytes& bytes) {
  const T value = try_load<T>(bytes).value_or(T{});
  bytes = slice(bytes, sizeof(T));
  return value;
}

}  // namespace

PerfSampler::PerfSampler(ProfileSink& sink, ProcessRecord& process, const Settings& settings)
    : sink_(sink), process_(process), settings_(settings), image_(process.pid()) {
  update_threads();
  image_.load_from_outside(sink_.resolver().binaries(), false);
}

void PerfSampler::update_threads() {
  const std::vector<int> tids = list_threads(process_.pid());
  for (auto entry = threads_.begin(); entry != threads_.end();) {
    if (std::ranges::count(tids, entry->first) != 0) {
      ++entry;
      continue;
    }
    drain(entry->second);
    entry = threads_.erase(entry);
  }
  for (const int tid : tids) {
    if (threads_.count(tid) != 0 || threads_.size() == kMaxThreads) continue;
    const auto status = read_status(tid);
    auto buffer =
        PerfBuffer::open(attributes_for(settings_), tid,
                         threads_.size() < kThreadsWithFullBuffers ? kBufferSize : kLeastBufferSize,
                         kLeastBufferSize);
    if (!status || !buffer) continue;
    if (tid == process_.pid()) process_.set_inner_pid(static_cast<uint32_t>(status->inner_tid));
    threads_.emplace(tid, Thread{std::move(*buffer), static_cast<uint32_t>(status->inner_tid),
                                 status->name, settings_.period_ns});
  }
}

double PerfSampler::drain() {
  double fullest = 0;
  for (auto& [tid, thread] : threads_) fullest = std::max(fullest, drain(thread));
  return fullest;
}

double PerfSampler::drain(Thread& thread) {
  const double load = thread.buffer.drain([&](const perf_event_header& header, Bytes body) {
    if (header.type == PERF_RECORD_MMAP) binaries_changed_ = true;
    if (header.type == PERF_RECORD_LOST) {
      sink_.statistics().lost_samples += try_load<uint64_t>(body, sizeof(uint64_t)).value_or(0);
    }
    if (header.type == PERF_RECORD_SAMPLE) on_sample(thread, header, body);
  });
  // A fixed period would fall into step with a steady loop.
  if (thread.samples_in_period >= kSamplesPerDraw && !settings_.event) {
    const uint64_t now_ns = monotonic_ns();
    thread.period_ns = random_period(settings_.period_ns, hash_bytes(bytes_of(now_ns)));
    thread.buffer.set_period(thread.period_ns);
    thread.samples_in_period = 0;
  }
  return load;
}

void PerfSampler::on_sample(Thread& thread, const perf_event_header& header, Bytes body) {
  if (std::exchange(binaries_changed_, false)) {
    image_.load_from_outside(sink_.resolver().binaries(), false);
    process_.describe_from_outside();
  }
  const auto time_ns = take<uint64_t>(body);
  const auto count = take<uint64_t>(body);
  std::vector<uint64_t> system_chain;
  for (auto length = take<uint64_t>(body); length > 0 && !body.empty(); --length) {
    const auto address = take<uint64_t>(body);
    if (address < static_cast<uint64_t>(PERF_CONTEXT_MAX)) system_chain.push_back(address);
  }
  if (take<uint64_t>(body) == PERF_SAMPLE_REGS_ABI_NONE) return;  // The thread is exiting.
  RawStack raw{Registers::from_perf(take<std::array<uint64_t, Registers::kCount>>(body)), {}};
  const auto reserved = take<uint64_t>(body);
  const uint64_t used = try_load<uint64_t>(body, reserved).value_or(0);
  raw.stack = {raw.registers.sp(), slice(body, 0, std::min(used, reserved))};
  raw.system_chain = system_chain;
  raw.in_system_mode = (header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
  raw.native_only = true;

  recording::Sample sample{
      time_ns, 0,
      raw.in_system_mode ? recording::SampleKind::kSystemCpu : recording::SampleKind::kUserCpu,
      thread.period_ns};
  if (settings_.event) {
    sample.kind = recording::SampleKind::kEvent;
    sample.weight = count - std::exchange(thread.charged_count, count);
  }
  has_sampled_ = true;
  ++thread.samples_in_period;
  process_.add_cpu_sample(thread.inner_tid, thread.name, {sample}, raw, image_);
}

}  // namespace sprof::sampler
