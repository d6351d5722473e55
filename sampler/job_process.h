#pragma once

#include "sampler/agent_feed.h"
#include "sampler/outside/resource_meter.h"
#include "sampler/ring_sampler.h"
#include "sampler/sampling_plan.h"

namespace sprof::sampler {

// One process of the job. It is sampled by its agent while it has one, and else from outside.
class JobProcess {
 public:
  JobProcess(ProfileSink& sink, const SamplingPlan& plan, int pid, int parent_pid);

  [[nodiscard]] int pid() const { return record_.pid(); }
  [[nodiscard]] int parent_pid() const { return record_.parent_pid(); }
  // As last seen.
  [[nodiscard]] uint64_t cpu_ns() const { return cpu_ns_; }

  // An agent has started in it, for the first time or after an exec.
  void adopt_agent(MappedRange shared, GpuSession& gpu);

  // Takes in what was sampled. Returns the load: above 1, it should be called more often.
  double drain();
  // Checks how the process is doing. Returns false once it is gone.
  bool inspect(bool threads_may_have_changed);
  // Looks at its threads, and returns when to do so next.
  uint64_t look(LookBudget& budget);
  void snapshot() { watcher_.snapshot(*image_); }
  void record_resources();

  // Recording starts only now, and what the process did so far does not count.
  void begin_late();
  // Readable once it has exited; -1 where the kernel cannot say, and after note_exit().
  [[nodiscard]] int exit_fd() const { return exit_fd_.get(); }
  void note_exit();
  [[nodiscard]] bool has_exited() const { return has_exited_; }
  void end_wall_time();
  void finish();

  // Charges CPU time that no process accounts for.
  void charge_remainder(uint64_t weight_ns);

 private:
  [[nodiscard]] bool maps_mention(std::string_view name) const;
  void check_agent_is_present();
  void update_threads();
  void drop_agent();
  void begin_without_agent();
  void charge_unsampled(uint64_t slack_ns);
  [[nodiscard]] uint64_t charged_without_agent_ns() const;

  ProfileSink& sink_;
  const SamplingPlan& plan_;
  ProcessRecord record_;
  ThreadWatcher watcher_;
  ResourceMeter resources_;
  UniqueFd exit_fd_;
  bool has_exited_ = false;
  std::optional<ProgramImage> image_;  // Always there; made anew after an exec.
  std::optional<AgentFeed> agent_;
  std::optional<RingSampler> outside_cpu_;
  std::optional<RingSampler> outside_events_;
  bool agentless_ = false;
  uint64_t next_listing_ns_ = 0;
  bool threads_may_have_changed_ = false;

  uint64_t cpu_ns_ = 0;
  // The process's clock when its agent was last heard from, or when it was left without one.
  uint64_t cpu_when_heard_ns_ = 0;
  bool heard_ = false;
  // The main thread's clock when the last agent ended, if that is known.
  std::optional<uint64_t> handover_cpu_ns_ = 0;
  uint64_t unsampled_ns_ = 0;  // Charged since then.
};

}  // namespace sprof::sampler
