#pragma once

#include <map>

#include "sampler/process/process_record.h"
#include "sampler/protocol/messages.h"
#include "sampler/sources/perf/perf_buffer.h"

namespace sprof::sampler {

// Samples a process from outside, through perf's own stack copies. It needs no agent, and gives
// native frames only.
class PerfSampler {
 public:
  struct Settings {
    uint64_t period_ns = 0;
    bool includes_system = false;
    bool excludes_user = false;
    std::optional<agent::EventCode> event;  // Otherwise CPU time.
  };

  PerfSampler(ProfileSink& sink, ProcessRecord& process, const Settings& settings);

  // Starts on the threads that are new, and lets go of those that have ended.
  void update_threads();
  // Returns the share of the fullest buffer that was in use.
  double drain();

  [[nodiscard]] bool works() const { return has_sampled_ || !threads_.empty(); }

 private:
  struct Thread {
    PerfBuffer buffer;
    uint32_t inner_tid;
    std::string name;
    uint64_t period_ns;
    uint32_t samples_in_period = 0;
    uint64_t charged_count = 0;
  };

  double drain(Thread& thread);
  void on_sample(Thread& thread, const perf_event_header& header, Bytes body);

  ProfileSink& sink_;
  ProcessRecord& process_;
  Settings settings_;
  ProgramImage image_;
  bool binaries_changed_ = false;
  std::map<int, Thread> threads_;
  bool has_sampled_ = false;
};

}  // namespace sprof::sampler
