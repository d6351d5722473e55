#pragma once

#include <map>

#include "sampler/protocol/gpu_messages.h"
#include "sampler/stacks/profile_sink.h"

namespace sprof::sampler {

// Keeps one process's sampled launches until their records come, and then writes them.
class LaunchStacks {
 public:
  explicit LaunchStacks(ProfileSink& sink) : sink_(sink) {}

  void name(uint32_t id, recording::FunctionKind kind, const std::string& text);
  // Null if that id has no name. It is noted to have run.
  [[nodiscard]] const recording::Symbol* work_of(const gpu::Interval& interval);

  // `sample` gives the launch's time, thread and region.
  void hold(uint32_t launch, const recording::Sample& sample, recording::HeldStack stack,
            uint32_t feeder);
  // Returns the `feeder` that it was held with, or zero.
  uint32_t describe(const gpu::LaunchMessage& message);
  void answer(const gpu::LaunchTime& time);
  // Launches from before this time have had all the records that they will get.
  void note_complete_until(uint64_t time_ns) { complete_ns_ = time_ns; }
  void finish();

 private:
  struct Work {
    recording::Symbol symbol;
    bool has_run = false;
    bool has_run_in_graph = false;
    bool has_launch = false;
  };
  struct Launch {
    recording::Sample sample;
    std::string region;
    recording::HeldStack stack;
    uint32_t feeder;
    uint64_t expiry_ns;
    gpu::LaunchMessage message{};
    bool is_answered = false;
  };

  void write(Launch& launch, const Work& work, uint64_t weight_ns);
  void match_by_name(Launch& launch);

  ProfileSink& sink_;
  IntMap<Work> works_;
  IntMap<uint32_t> ids_by_hash_;
  std::vector<uint32_t> graph_works_;
  size_t next_graph_work_ = 0;
  std::map<uint32_t, Launch> launches_;
  uint64_t complete_ns_ = 0;
  uint64_t next_sweep_ns_ = 0;
};

}  // namespace sprof::sampler
