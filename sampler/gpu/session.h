#pragma once

#include <map>
#include <memory>

#include "base/clock.h"
#include "sampler/gpu/busy_timeline.h"
#include "sampler/gpu/idle_sightings.h"
#include "sampler/gpu/instruction_names.h"
#include "sampler/gpu/setup.h"
#include "sampler/protocol/gpu_messages.h"
#include "sampler/stacks/profile_sink.h"

namespace sprof::sampler {

class DeviceWatch;

// What the processes of a job share of their GPUs.
class GpuSession {
 public:
  struct Device {
    recording::Device record;
    std::unique_ptr<IdleSightings> idle;
    BusyTimeline timeline;
    // For each process that uses it: how far its intervals have come, and when it said so.
    std::map<const void*, std::pair<uint64_t, uint64_t>> sources{};
  };

  // `notify` is for what matters while the job runs, and not in reports.
  GpuSession(ProfileSink& sink, const GpuSetup& setup, ProfileSink::Notify notify);
  GpuSession(const GpuSession&) = delete;
  GpuSession& operator=(const GpuSession&) = delete;
  ~GpuSession();

  // From a device's first use on, also records what it says of itself.
  void watch_devices();

  // The reference lasts as long as this object.
  Device& device(const std::string& uuid, const std::string& name, uint64_t first_ns);
  void note_library_started() { has_started_ = true; }
  void note_pc_samples() { has_time_ = true; }
  void note_pc_sampling(Device& device, const gpu::PcSetupMessage& setup);
  // Those that are counts are told once, at the end.
  void note_problem(gpu::Problem problem, uint64_t value, std::string_view detail);

  // The recording ends now, while the job runs on.
  void end_early() { end_ns_ = monotonic_ns(); }
  [[nodiscard]] uint64_t end_ns() const { return end_ns_; }

  // Writes the busy time that no later record can change.
  void settle(Device& device);
  void settle();
  void finish();

  [[nodiscard]] InstructionNames& instructions() { return instructions_; }

 private:
  void record_device_states();
  void explain_silence();

  ProfileSink& sink_;
  const GpuSetup& setup_;
  ProfileSink::Notify notify_;
  InstructionNames instructions_;
  std::map<std::string, Device> devices_;  // By UUID.
  std::unique_ptr<DeviceWatch> watch_;
  std::map<gpu::Problem, uint64_t> counts_;
  uint64_t end_ns_ = ~0ULL;
  bool has_started_ = false;
  bool has_explained_ = false;
  bool has_time_ = false;
  bool has_told_of_buffer_ = false;
};

}  // namespace sprof::sampler
