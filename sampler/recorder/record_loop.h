#pragma once

#include "sampler/recorder/process_tree.h"
#include "sampler/recorder/stall_watch.h"

namespace sprof::sampler {

// The span to record, on the monotonic clock.
struct Window {
  uint64_t begin_ns = 0;
  uint64_t end_ns = ~0ULL;
};

// Moves samples from the job to the file.
class RecordLoop {
 public:
  // `listener` is null if the job has no agents.
  RecordLoop(ProfileSink& sink, ProcessTree& tree, Window window, uint64_t period_ns,
             AgentListener* listener = nullptr, GpuSession* gpu = nullptr);

  // `watch` outlives the run.
  void report_progress_to(StallWatch& watch) { stall_watch_ = &watch; }

  // Runs until the window closes, the root process ends, the file fails, or `on_signal`, which is
  // called whenever `signal_fd` is readable, returns true.
  void run(int signal_fd, const std::function<bool()>& on_signal);

  // Brings the totals up to date.
  const recording::Statistics& statistics(uint64_t job_cpu_ns);

 private:
  // Returns whether a signal has come.
  bool wait_until(uint64_t deadline_ns, int signal_fd);
  bool admit_arrivals();
  void run_round(double load);

  ProfileSink& sink_;
  ProcessTree& tree_;
  AgentListener* listener_;
  GpuSession* gpu_;
  StallWatch* stall_watch_ = nullptr;
  Window window_;
  uint64_t longest_pause_ns_;
  uint64_t pause_ns_;
  std::vector<pollfd> targets_;
};

}  // namespace sprof::sampler
