#include "report/analysis/gpu_state.h"

#include <fmt/format.h>

#include "base/units.h"

namespace sprof::report {
namespace {

using enum Quantity;

// Each is empty if the device did not say.
using Phrases = std::vector<std::string>;

std::string join(Phrases phrases) {
  std::erase(phrases, "");
  return fmt::format("{}", fmt::join(phrases, ", "));
}

std::string memory_phrase(const StateSums& state) {
  const auto used = state[kMemoryUsed].peak();
  const auto total = state[kMemoryTotal].peak();
  if (!used || !total) return {};
  return fmt::format("up to {} of {} in use", format_size(whole(*used)),
                     format_size(whole(*total)));
}

std::string level_phrase(std::optional<double> level, std::optional<double> limit,
                         const char* unit) {
  if (!level) return {};
  return limit ? fmt::format("{:.0f} of {:.0f} {}", *level, *limit, unit)
               : fmt::format("{:.0f} {}", *level, unit);
}

std::string clock_phrase(const StateSums& state) {
  return level_phrase(state[kClock].mean(), state[kMaxClock].peak(), "MHz");
}

std::string power_phrase(const StateSums& state) {
  return level_phrase(state[kPower].mean(), state[kPowerLimit].mean(), "W");
}

std::string heat_phrase(const StateSums& state) {
  const auto degrees = state[kTemperature].peak();
  return degrees ? fmt::format("up to {:.0f} °C", *degrees) : "";
}

std::string share_phrase(const char* what, const Gauge& gauge) {
  const auto share = gauge.mean();
  return share ? fmt::format("{} {:.0f}%", what, 100 * *share) : "";
}

std::string activity_phrase(const StateSums& state) {
  return join({share_phrase("SMs active", state[kSmActivity]),
               share_phrase("tensor cores", state[kTensorActivity])});
}

std::string how_often(const std::string& what, const Gauge& gauge) {
  const double percent = 100 * gauge.mean().value_or(0);
  return percent >= 1 ? fmt::format("{} in {:.0f}% of readings", what, percent) : "";
}

std::string sharing_phrase(const StateSums& state) {
  return how_often(
      "shared with " + count_of(whole(state[kOtherProcesses].highest), "other process"),
      state[kShared]);
}

bool ran_together(const recording::Summary& a, const recording::Summary& b) {
  return a.session.start_unix_ns < b.session.start_unix_ns + b.statistics.duration_ns &&
         b.session.start_unix_ns < a.session.start_unix_ns + a.statistics.duration_ns;
}

}  // namespace

StateSums sum_states(const Profile& profile, const GpuDevice& device,
                     std::optional<uint32_t> slice) {
  std::map<uint32_t, StateSums> by_recording;
  std::map<uint32_t, Gauge> own_processes;
  for (const auto& [key, sums] : device.states) {
    if (!slice || key.second == *slice) by_recording[key.first] += sums;
    own_processes[key.first] += sums[kOwnProcesses];
  }
  StateSums total;
  for (auto& [index, sums] : by_recording) {
    // Ranks that each have a recording take one another for strangers.
    double peers = 0;
    for (const auto& [other, own] : own_processes) {
      if (other != index && ran_together(profile.recordings[index], profile.recordings[other]))
        peers += own.highest;
    }
    sums.discount_peers(peers);
    total += sums;
  }
  return total;
}

std::string name_device(const Profile& profile, const GpuDevice& device) {
  if (profile.gpu.devices.size() == 1) return "The GPU";
  return fmt::format("{} ({})", device.record.name, device.record.uuid.substr(0, 12));
}

std::string describe_clock_reasons(const StateSums& state) {
  const bool is_lowered = state[kAtLoweredPowerCap].sum > state[kAtPowerCap].sum / 2;
  return join({how_often(is_lowered ? "at a lowered power limit" : "at its power limit",
                         state[kAtPowerCap]),
               how_often("slowed by heat", state[kHot]),
               how_often("in hardware slowdown", state[kProtecting])});
}

std::vector<std::string> describe_state(const StateSums& state) {
  Phrases lines = {join({memory_phrase(state), heat_phrase(state)}),
                   join({clock_phrase(state), power_phrase(state)}),
                   join({share_phrase("utilization", state[kUtilization]), activity_phrase(state)}),
                   describe_clock_reasons(state),
                   how_often("clock held by a setting", state[kClockSet]),
                   sharing_phrase(state)};
  std::erase(lines, "");
  return lines;
}

std::string summarize_gpu_states(const Profile& profile, uint32_t slice) {
  StateSums all;
  uint64_t count = 0;
  for (const GpuDevice* device : profile.gpu.used_devices(slice)) {
    const StateSums state = sum_states(profile, *device, slice);
    if (state.readings() == 0 || device->kernels.calls == 0) continue;
    all += state;
    ++count;
  }
  const std::string text =
      join({memory_phrase(all), clock_phrase(all), power_phrase(all), activity_phrase(all),
            describe_clock_reasons(all), how_often("clock held by a setting", all[kClockSet]),
            sharing_phrase(all)});
  if (text.empty()) return {};
  return fmt::format("{}: {}.",
                     count == 1 ? "The GPU reports" : fmt::format("Per GPU, the {} report", count),
                     text);
}

}  // namespace sprof::report
