// The recorder's side of sprof.profile(); python/sprof/_recorder.py is the other.
//
// On standard output, each item is ended by a NUL: our pid, the environment that gives a process
// an agent, and an empty item. The job answers with a byte once it is ready. We send the
// recording's absolute path when it has begun, and again when it is whole. Unless we are killed,
// the last item is "ended", also after a failure.
#pragma once

#include <optional>

#include "sampler/gpu/setup.h"
#include "sampler/recorder/recorder.h"
#include "sampler/sources/agent/agent_listener.h"

namespace sprof::sampler {

class Invitation {
 public:
  // Without an agent, as for a job whose agent serves another recorder, we attach.
  Invitation(const RecordOptions& options, bool with_agent);

  [[nodiscard]] const SamplingPlan& plan() const { return plan_; }
  // Null without an agent.
  [[nodiscard]] AgentListener* listener() { return listener_ ? &*listener_ : nullptr; }
  [[nodiscard]] const GpuSetup& gpu_setup() const { return gpu_setup_; }

  // Throws Error if the job has changed its mind.
  void wait_for_job() const;
  static void tell(std::string_view item);
  static void tell_path(const std::string& path);

 private:
  SamplingPlan plan_;
  std::optional<AgentListener> listener_;
  GpuSetup gpu_setup_;
};

// Goes on in a process that is nobody's child in the job, so that the job never waits for it.
void leave_job();

}  // namespace sprof::sampler
