#include "sampler/gpu/feed.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/clock.h"
#include "base/text.h"

namespace sprof::sampler {
namespace {

using recording::FunctionKind;

// A launch that is captured into a graph never runs by itself.
constexpr uint64_t kLongestQueueNs = 120 * kNsPerSecond;
constexpr uint64_t kLongestGraphNs = 3 * kNsPerSecond;
constexpr size_t kMaxLaunches = 4096;
constexpr uint64_t kLongestWaitNs = 2 * kNsPerSecond;

// As nvidia-smi writes it.
std::string uuid_text(const std::array<uint8_t, 16>& uuid) {
  std::string text = to_hex(bytes_of(uuid));
  for (const size_t at : {20, 16, 12, 8}) text.insert(at, "-");
  return "GPU-" + text;
}

}  // namespace

GpuFeed::~GpuFeed() {
  for (GpuSession::Device* device : devices_) {
    if (device != nullptr) device->sources.erase(this);
  }
}

void GpuFeed::handle(Bytes payload) {
  const auto kind = try_load<gpu::Kind>(take(payload, sizeof(gpu::Kind)));
  // Each handler gets a copy of its message, and `payload` moves on to what follows.
  const auto on = [&]<typename Message>(const Message& /*type*/, const auto& handler) {
    if (kind != Message::kKind) return;
    const Bytes head = take(payload, round_up(sizeof(Message), sizeof(uint64_t)));
    if (const auto message = try_load<Message>(head)) handler(*message);
  };
  const auto text = [&] { return std::string(as_text(payload)); };
  on(gpu::StartedMessage{}, [&](const auto& /*message*/) { session_.note_library_started(); });
  on(gpu::FinishedMessage{}, [&](const auto& /*message*/) { has_finished_ = true; });
  on(gpu::ProblemMessage{},
     [&](const auto& message) { session_.note_problem(message.problem, message.value, text()); });
  on(gpu::DeviceMessage{}, [&](const auto& message) { on_device(message); });
  on(gpu::NameMessage{}, [&](const auto& message) {
    const auto what =
        message.is_transfer != 0 ? FunctionKind::kGpuTransfer : FunctionKind::kGpuKernel;
    names_.insert_or_assign(message.id % gpu::kMaxNames, recording::Symbol({what, text()}));
  });
  on(gpu::IntervalsMessage{},
     [&](const auto& message) { on_intervals(message, take_array<gpu::Interval>(payload)); });
  on(gpu::LaunchTimesMessage{}, [&](const auto& /*message*/) {
    for (const gpu::LaunchTime& time : take_array<gpu::LaunchTime>(payload)) on_launch_time(time);
  });
  on(gpu::PcSetupMessage{}, [&](const auto& message) {
    pcs_.begin_device(message);
    GpuSession::Device* device = devices_[message.device % gpu::kMaxDevices];
    if (device != nullptr) session_.note_pc_sampling(*device, message);
  });
  on(gpu::StallNameMessage{}, [&](const auto& message) { pcs_.name_stall(message, text()); });
  on(gpu::PcSamplesMessage{}, [&](const auto& message) {
    const auto counts = take_array<gpu::PcCount>(payload, message.count);
    pcs_.add(message, counts, text());
  });
  if (pcs_.is_due()) pcs_.write(process_.main_thread());
}

void GpuFeed::on_device(const gpu::DeviceMessage& message) {
  const uint32_t ordinal = message.device % gpu::kMaxDevices;
  if (devices_[ordinal] != nullptr) return;
  const uint64_t now_ns = monotonic_ns();
  const bool has_uuid = message.uuid != decltype(message.uuid){};
  devices_[ordinal] = &session_.device(
      has_uuid ? uuid_text(message.uuid) : fmt::format("device {} of {}", ordinal, process_.pid()),
      std::string(c_string(bytes_of(message.name))), std::min(message.first_ns, now_ns));
  devices_[ordinal]->sources[this] = {message.first_ns, now_ns};
}

void GpuFeed::on_intervals(const gpu::IntervalsMessage& message,
                           std::span<const gpu::Interval> intervals) {
  const uint64_t now_ns = monotonic_ns();
  const uint32_t thread = process_.main_thread();
  uint64_t invalid = 0;
  uint64_t devices_met = 0;
  for (const gpu::Interval interval : intervals) {
    const uint32_t ordinal = interval.device % gpu::kMaxDevices;
    const auto name = names_.find(interval.name);
    if (devices_[ordinal] == nullptr || name == names_.end() ||
        interval.end_ns < interval.start_ns || interval.end_ns > now_ns + 10 * kNsPerSecond) {
      ++invalid;
      continue;
    }
    if (interval.start_ns < session_.end_ns()) {
      devices_[ordinal]->timeline.add(
          interval.start_ns, std::min(interval.end_ns, session_.end_ns()), thread, name->second);
    }
    newest_start_ns_[ordinal] = std::max(newest_start_ns_[ordinal], interval.start_ns);
    devices_met |= 1ULL << ordinal;
  }
  for (uint32_t ordinal = 0; ordinal < gpu::kMaxDevices; ++ordinal) {
    if ((devices_met >> ordinal & 1) == 0) continue;
    devices_[ordinal]->sources[this] = {
        std::min(newest_start_ns_[ordinal], message.oldest_buffer_ns), now_ns};
  }
  if (invalid != 0) session_.note_problem(gpu::Problem::kRecordsInvalid, invalid, {});
}

void GpuFeed::hold_launch(uint32_t launch, const recording::Sample& sample,
                          recording::HeldStack stack) {
  const uint64_t now_ns = monotonic_ns();
  if (now_ns >= next_sweep_ns_) {
    std::erase_if(launches_, [&](const auto& held) { return held.second.expiry_ns < now_ns; });
    next_sweep_ns_ = now_ns + kNsPerSecond;
  }
  if (launches_.size() >= kMaxLaunches) launches_.erase(launches_.begin());
  launches_.insert_or_assign(launch, Launch{sample, std::string(sample.region), std::move(stack),
                                            now_ns + kLongestQueueNs});
}

void GpuFeed::on_launch_time(gpu::LaunchTime time) {
  const auto held = launches_.find(time.launch);
  const auto name = names_.find(time.name);
  if (held == launches_.end() || name == names_.end() || time.weight_ns >> 48 != 0) return;
  Launch& launch = held->second;
  launch.sample.kind = recording::SampleKind::kGpuLaunch;
  launch.sample.weight = time.weight_ns;
  launch.sample.region = launch.region;
  launch.stack.emplace_back(name->second, 0);
  sink_.add_named(launch.sample, launch.stack);
  launch.stack.pop_back();
  launch.expiry_ns = monotonic_ns() + kLongestGraphNs;
  if (time.more_may_follow == 0) launches_.erase(held);
}

bool GpuFeed::awaits_records() const {
  const uint64_t end_ns = session_.end_ns();
  return !has_finished_ && end_ns != ~0ULL && monotonic_ns() < end_ns + kLongestWaitNs &&
         std::ranges::any_of(devices_, [&](const GpuSession::Device* device) {
           return device != nullptr && device->sources.count(this) != 0 &&
                  device->sources.at(this).first < end_ns;
         });
}

void GpuFeed::finish() {
  const uint64_t newest_ns = std::ranges::max(newest_start_ns_);
  if (session_.end_ns() != ~0ULL && std::ranges::any_of(launches_, [&](const auto& held) {
        return held.second.sample.time_ns > newest_ns;
      })) {
    sink_.notice(
        "some GPU time is missing at the end: those kernels' records had not come when the "
        "recording stopped");
  }
  pcs_.write(process_.main_thread());
  for (GpuSession::Device* device : devices_) {
    if (device != nullptr && device->sources.erase(this) != 0) session_.settle(*device);
  }
}

}  // namespace sprof::sampler
