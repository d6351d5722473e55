#include "sampler/gpu/device_watch.h"

#include <fmt/core.h>

#include "base/clock.h"
#include "sampler/gpu/neighbours.h"
#include "sampler/gpu/setup.h"

namespace sprof::sampler {

void DeviceWatch::note_users(const recording::Device& device, size_t users) {
  if (!device.uuid.starts_with("GPU-") || monotonic_ns() < sink_.start_ns()) return;
  Users& known = users_[device.id];
  known.now = std::max(known.now, users);
  if (std::exchange(known.is_watched, true)) return;
  if (!link_) link_.emplace(5 * kNsPerSecond);
  link_->watch(device.id, device.uuid);
}

void DeviceWatch::count_processes(nvml::Reply& reply, Users& users) {
  if (!reply.process_count || *reply.process_count > nvml::kMaxProcesses) return;
  const auto listed = std::span(reply.processes).first(*reply.process_count);
  std::set<uint32_t> own;
  for (const nvml::Process& process : listed) {
    if (users.pids.contains(process.pid) || is_the_jobs(process.pid)) own.insert(process.pid);
  }
  count_neighbours(reply.state, listed, std::max(users.now, users.before),
                   [&](uint32_t pid) { return own.contains(pid); });
  users.pids = std::move(own);
}

void DeviceWatch::record(uint64_t end_ns) {
  if (!link_) return;
  NvmlLink& link = *link_;
  while (std::optional<nvml::Reply> reply = link.take()) {
    recording::DeviceState& state = reply->state;
    const auto users = users_.find(state.device);
    if (users == users_.end() || state.time_ns < sink_.start_ns() ||
        state.time_ns > std::min(end_ns, monotonic_ns())) {
      continue;
    }
    state.time_ns -= sink_.start_ns();
    count_processes(*reply, users->second);
    sink_.writer().add(state);
  }
  for (auto& [device, users] : users_) users.before = std::exchange(users.now, 0);
  link.check_for_silence();
  const std::optional<NvmlTrouble>& trouble = link.trouble();
  if (!trouble || std::exchange(has_told_, true)) return;
  if (trouble->is_absence && !has_nvidia_driver()) return;
  sink_.notice(fmt::format("readings of the GPU's memory, clocks and power are missing, as {}: {}",
                           trouble->cause, trouble->remedy));
}

}  // namespace sprof::sampler
