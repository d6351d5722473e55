#pragma once

#include <map>

#include "sampler/look_budget.h"
#include "sampler/outside/stack_reader.h"
#include "sampler/process_record.h"
#include "sampler/sampling_plan.h"

namespace sprof::sampler {

// Looks at the threads of one process from outside, for their wall time and their waits. In a
// process that we attached to, it samples the running ones too.
class ThreadWatcher {
 public:
  ThreadWatcher(ProfileSink& sink, ProcessRecord& process, const SamplingPlan& plan);

  // As the agent reports them.
  void add_thread(uint32_t inner_tid, uint64_t start_ns, uint64_t pthread, uint64_t stack_top,
                  uint64_t region_address);
  void end_thread(uint32_t inner_tid, uint64_t end_ns, std::optional<uint64_t> running_ns);
  // For a process without an agent.
  void list_threads();
  // After an exec, which ends all threads but the first.
  void forget_program();
  // Forgets the threads' time so far.
  void start_over();

  // Looks at the threads that are due, and returns when the next one is.
  uint64_t look(ProgramImage& image, bool has_agent, LookBudget& budget);
  // Records each thread's stack of this moment as one sample.
  void snapshot(ProgramImage& image);
  void finish(uint64_t end_ns);

 private:
  struct Watched {
    ThreadProbe probe;
    ThreadHandle handle;
    uint64_t due_ns = 0;
  };

  Watched& watch(int tid, uint32_t inner_tid, std::optional<uint64_t> start_ns);
  [[nodiscard]] int outer_tid(uint32_t inner_tid) const;
  [[nodiscard]] bool is_on_budget(const Watched& thread) const;
  // False if the thread is gone.
  bool look_at(Watched& thread, ProgramImage& image, LookBudget& budget);
  // Nothing if the thread moved meanwhile. Updates `counters`.
  std::optional<std::shared_ptr<const Wait>> read_wait(Watched& thread, const BlockedAt& at,
                                                       SchedulerCounters& counters,
                                                       ProgramImage& image);
  void note_region_and_pause(const ThreadHandle& thread, ObservedWait& wait) const;
  bool sample_running(Watched& thread, uint64_t weight_ns, uint64_t patience_ns,
                      ProgramImage& image);
  void refresh(ProgramImage& image);
  void learn_stack_top(Watched& thread);

  ProfileSink& sink_;
  ProcessRecord& process_;
  const SamplingPlan& plan_;
  std::map<uint32_t, Watched> threads_;  // By inner tid.
  bool has_agent_ = false;
  bool in_other_namespace_ = false;
  uint64_t next_due_ns_ = 0;
  uint64_t next_refresh_ns_ = 0;
};

}  // namespace sprof::sampler
