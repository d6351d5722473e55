#pragma once

#include "sampler/gpu/pc_totals.h"
#include "sampler/process_record.h"

namespace sprof::sampler {

// Turns what one process's GPU library sends into records. It trusts none of it.
class GpuFeed {
 public:
  GpuFeed(ProfileSink& sink, GpuSession& session, ProcessRecord& process)
      : sink_(sink), session_(session), process_(process), pcs_(sink, session.instructions()) {}
  GpuFeed(const GpuFeed&) = delete;
  GpuFeed& operator=(const GpuFeed&) = delete;
  ~GpuFeed();

  void handle(Bytes payload);
  // Keeps a launch's stack until its kernels have run. `sample` gives its time, thread and region.
  void hold_launch(uint32_t launch, const recording::Sample& sample, recording::HeldStack stack);
  // After an early end: whether records from before it may still come, and are worth waiting for.
  [[nodiscard]] bool awaits_records() const;
  // Writes all that is left.
  void finish();

 private:
  struct Launch {
    recording::Sample sample;
    std::string region;
    recording::HeldStack stack;
    uint64_t expiry_ns;
  };

  void on_device(const gpu::DeviceMessage& message);
  void on_intervals(const gpu::IntervalsMessage& message, std::span<const gpu::Interval> intervals);
  void on_launch_time(gpu::LaunchTime time);

  ProfileSink& sink_;
  GpuSession& session_;
  ProcessRecord& process_;
  PcTotals pcs_;
  std::array<GpuSession::Device*, gpu::kMaxDevices> devices_{};
  std::array<uint64_t, gpu::kMaxDevices> newest_start_ns_{};
  IntMap<recording::Symbol> names_;
  std::map<uint32_t, Launch> launches_;
  uint64_t next_sweep_ns_ = 0;
  bool has_finished_ = false;
};

}  // namespace sprof::sampler
