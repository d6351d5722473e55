#pragma once

#include "sampler/gpu/nvml/messages.h"
#include "sampler/gpu/nvml/reader/library.h"

namespace sprof::sampler::nvml {

// Asks NVML about one GPU or MIG instance. What it holds is freed by the end of the process.
class Device {
 public:
  [[nodiscard]] nvmlReturn_t open(void* library, const Request& request);

  // Leaves out what the device does not offer. It fails only if there is nothing else.
  [[nodiscard]] nvmlReturn_t read(Reply& reply);

 private:
  bool answers(nvmlReturn_t result);
  void read_memory(recording::DeviceState& state);
  void read_clocks(recording::DeviceState& state);
  void read_power(recording::DeviceState& state);
  void read_activity(recording::DeviceState& state);
  void read_processes(Reply& reply);
  void read_process_utilization(Reply& reply);

  void* library_ = nullptr;
  uint32_t id_ = 0;
  nvmlDevice_t handle_{};
  // Clocks, power and heat are the whole GPU's, also for a MIG instance.
  nvmlDevice_t board_{};
  std::optional<unsigned> instance_;

  // Activity is the difference of two samples of counters.
  bool has_counters_ = false;
  bool has_older_sample_ = false;
  nvmlGpmSample_t older_sample_{};
  nvmlGpmSample_t newer_sample_{};

  // Of the current reading.
  bool has_answered_ = false;
  nvmlReturn_t error_ = NVML_SUCCESS;
};

}  // namespace sprof::sampler::nvml
