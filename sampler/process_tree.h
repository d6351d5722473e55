#pragma once

#include <map>

#include "sampler/agent_listener.h"
#include "sampler/job_process.h"

namespace sprof::sampler {

// The living processes of a job: those whose agents report in, and those found through /proc.
class ProcessTree {
 public:
  ProcessTree(ProfileSink& sink, const SamplingPlan& plan, int root_pid);

  void admit(AgentArrival arrival);
  // Returns the highest load of any process; see JobProcess::drain.
  double drain();
  // Finds new processes and retires those that are gone.
  void inspect();

  // A lower bound on the CPU time that the job has used.
  [[nodiscard]] uint64_t observed_cpu_ns() const;

  // Ends all sampling, and returns the job's CPU time. `root_usage_ns` is the root's and that of
  // all descendants that were waited for. Time that nothing was charged for gets a row.
  uint64_t finish(uint64_t root_usage_ns);

 private:
  // Returns whether any process or thread may have been created on this machine.
  bool discover();
  void consider(int tid);
  JobProcess& add(int pid, int parent_pid);
  void retire(int pid);

  ProfileSink& sink_;
  const SamplingPlan& plan_;
  int root_pid_;
  std::map<int, JobProcess> processes_;
  int last_pid_;
  uint64_t next_full_scan_ns_ = 0;

  // Processes that outlive their parents never enter the root's resource usage. This holds, for
  // each living process, the time of its descendants that it has presumably waited for.
  std::map<int, uint64_t> children_cpu_ns_;
  uint64_t orphan_cpu_ns_ = 0;
};

}  // namespace sprof::sampler
