#pragma once

#include <map>
#include <set>

#include "sampler/gpu/nvml_link.h"
#include "sampler/stacks/profile_sink.h"

namespace sprof::sampler {

// Records what the job's GPUs say of themselves.
class DeviceWatch {
 public:
  explicit DeviceWatch(ProfileSink& sink) : sink_(sink) {}

  // So many of the job's processes use it now. NVML is not loaded before the first such call.
  void note_users(const recording::Device& device, size_t users);
  // Writes the readings up to `end_ns` that have come.
  void record(uint64_t end_ns);

 private:
  struct Users {
    bool is_watched = false;
    // The most in this round and in the last: a reading is older than the round that takes it,
    // and the driver lists a process for a while after its end.
    size_t now = 0;
    size_t before = 0;
    // Of the last reading. They may be gone by the time that the next one is taken.
    std::set<uint32_t> pids;
  };

  static void count_processes(nvml::Reply& reply, Users& users);

  ProfileSink& sink_;
  std::optional<NvmlLink> link_;
  std::map<uint32_t, Users> users_;  // By device.
  bool has_told_ = false;
};

}  // namespace sprof::sampler
