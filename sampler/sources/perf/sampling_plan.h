#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sampler/sources/perf/events.h"

namespace sprof::sampler {

enum class SourceChoice { kAuto, kPerf, kTimer };

// How a job will be sampled on this machine, as found by trying.
struct SamplingPlan {
  uint64_t period_ns = 0;
  agent::Source source = agent::Source::kTimer;
  bool attached = false;  // The job has no agents: running threads are stopped to be sampled.
  // The job has loaded an agent while it ran. Its older threads have yet to say anything, and its
  // older children are attached to.
  bool invited = false;
  bool perf_allowed = false;
  bool system_frames = false;
  std::optional<Event> event{};
  std::vector<std::string> notices{};

  [[nodiscard]] bool was_running() const { return attached || invited; }
};

// Throws Error if what was asked for cannot be done. `event` may be empty.
[[nodiscard]] SamplingPlan make_plan(double frequency_hz, SourceChoice source,
                                     const std::string& event);

}  // namespace sprof::sampler
