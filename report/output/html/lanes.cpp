#include "report/output/html/lanes.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/bytes.h"
#include "base/safe_text.h"
#include "base/units.h"
#include "report/analysis/timed_profile.h"
#include "report/output/html/moments.h"

namespace sprof::report::html {
namespace {

constexpr size_t kMostLanes = 4096;
constexpr size_t kMostMemoryPoints = 100'000;

// Pairs of milliseconds and MiB.
Json describe_memory(const ResourceHistory& history, size_t most_points) {
  const std::vector<recording::Resources>& points = history.points();
  const size_t stride = points.size() / most_points + 1;
  Json described = Json::array();
  for (size_t i = 0; i < points.size(); ++i) {
    if (i % stride != 0 && i + 1 != points.size()) continue;
    described.push_back({points[i].time_ns / kNsPerMs, points[i].resident_bytes / kMiB});
  }
  return described;
}

Json describe_device(const GpuDevice& device) {
  std::vector<long> percents;
  for (const uint64_t busy_ns : device.history.bins()) {
    percents.push_back(std::lround(100 * ratio(busy_ns, device.history.bin_ns())));
  }
  return {{"name", printable(device.record.name)},
          {"uuid", printable(device.record.uuid)},
          {"busyShare", ratio(device.busy_ns(), device.times().wall_ns - device.times().unseen_ns)},
          {"binS", to_seconds(device.history.bin_ns())},
          {"percents", percents}};
}

// In the order in which they appeared, with the count of those left out.
std::pair<std::vector<uint32_t>, size_t> choose_threads(const Selection& selection) {
  const Profile& profile = selection.profile();
  std::map<uint32_t, uint64_t> work_ns;
  for (const Entry& entry : profile.entries) {
    if (selection.accepts(entry))
      work_ns[entry.thread] += entry.weights.cpu_ns + entry.weights.gpu_ns;
  }
  for_each_held_entry(selection, [&](const Entry& entry) { work_ns.try_emplace(entry.thread); });
  std::vector<uint32_t> threads;
  threads.reserve(work_ns.size());
  for (const auto& [thread, ns] : work_ns) threads.push_back(thread);
  std::ranges::stable_sort(threads, std::greater(), [&](uint32_t id) { return work_ns[id]; });
  threads.resize(std::min(threads.size(), kMostLanes));
  std::ranges::sort(threads);
  return {threads, work_ns.size() - threads.size()};
}

}  // namespace

std::vector<uint32_t> describe_lanes(Json& page, const Selection& selection) {
  const Profile& profile = selection.profile();
  const auto [threads, left_out] = choose_threads(selection);
  const size_t most_points =
      kMostMemoryPoints / std::clamp<size_t>(profile.processes.size(), 1, kMostLanes);
  std::vector<uint32_t> lane_of(profile.threads.size(), static_cast<uint32_t>(threads.size()));
  std::map<uint32_t, size_t> process_numbers;
  Json lanes = Json::array();
  Json processes = Json::array();
  for (const uint32_t index : threads) {
    const Thread& thread = profile.threads[index];
    const auto [process, added] = process_numbers.try_emplace(thread.process, processes.size());
    if (added) {
      const ResourceHistory& history = profile.resources[thread.process];
      processes.push_back({{"name", printable(process_title(profile.processes[thread.process]))},
                           {"peakMiB", history.peak_resident_bytes() / kMiB},
                           {"memory", describe_memory(history, most_points)}});
    }
    lane_of[index] = static_cast<uint32_t>(lanes.size());
    lanes.push_back({{"name", printable(thread_title(thread))},
                     {"process", process->second},
                     {"main", thread.main}});
    if (const StepSeries* series = profile.steps_followed_by(thread.process))
      lanes.back()["series"] = series - profile.steps->series.data();
  }
  if (left_out != 0) {
    const std::string name = count_of(left_out, "minor thread");
    lanes.push_back({{"name", name}, {"process", processes.size()}, {"main", false}});
    processes.push_back({{"name", name}, {"peakMiB", 0}, {"memory", Json::array()}});
    page["merged"].push_back(fmt::format("One row combines {}.", name));
  }
  page["lanes"] = std::move(lanes);
  page["processes"] = std::move(processes);
  for (const GpuDevice& device : profile.gpu.devices) {
    page["devices"].push_back(describe_device(device));
  }
  return lane_of;
}

}  // namespace sprof::report::html
