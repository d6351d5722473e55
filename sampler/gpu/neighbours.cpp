#include "sampler/gpu/neighbours.h"

#include <unistd.h>

#include <algorithm>
#include <vector>

#include "sampler/procfs/proc_files.h"

namespace sprof::sampler {
namespace {

using Value = recording::DeviceState::Value;

// Without the `spared` largest. Nothing if one is not known.
Value sum_of(std::vector<nvml::Process>& processes, Value nvml::Process::*field, size_t spared) {
  std::ranges::sort(processes, std::greater(), field);
  uint64_t sum = 0;
  for (const nvml::Process& process : std::span(processes).subspan(spared)) {
    const Value value = process.*field;
    if (!value) return std::nullopt;
    sum += *value;
  }
  return sum;
}

}  // namespace

bool is_the_jobs(uint32_t pid) {
  constexpr int kMostAncestors = 64;
  std::optional<TaskStatus> status = read_status(static_cast<int>(pid));
  if (status && status->name.starts_with("nvidia-cuda-mps")) return true;
  for (int depth = 0; status && depth < kMostAncestors; ++depth) {
    if (status->parent_pid == ::getpid()) return true;
    status = read_status(status->parent_pid);
  }
  return false;
}

void count_neighbours(recording::DeviceState& state, std::span<const nvml::Process> listed,
                      size_t users, const std::function<bool(uint32_t pid)>& is_own) {
  std::vector<nvml::Process> strangers;
  for (const nvml::Process& process : listed) {
    if (!is_own(process.pid)) strangers.push_back(process);
  }
  const size_t known = listed.size() - strangers.size();
  const size_t disguised = std::min(users - std::min(users, known), strangers.size());
  state.own_processes = known + disguised;
  state.other_processes = strangers.size() - disguised;
  if (strangers.size() == disguised) return;
  state.others_memory_bytes = sum_of(strangers, &nvml::Process::memory_bytes, disguised);
  state.others_utilization = sum_of(strangers, &nvml::Process::utilization, disguised);
  if (disguised == 0) return;
  // Any of them may be the job's. All that is sure is that nobody competes if only so many are
  // busy.
  state.others_memory_bytes.reset();
  if (state.others_utilization != 0U) state.others_utilization.reset();
}

}  // namespace sprof::sampler
