#pragma once

#include <array>
#include <string>

#include "base/unique_fd.h"
#include "sampler/gpu/nvml/messages.h"

namespace sprof::sampler {

// What went wrong with NVML, for people.
struct NvmlTrouble {
  std::string cause;
  std::string remedy;
  bool is_absence = false;  // As on any machine without NVIDIA's driver.
};

[[nodiscard]] bool nvml_is_turned_off();

// CUDA's UUID of a device, as NVML writes it.
[[nodiscard]] std::string uuid_text(const std::array<uint8_t, 16>& uuid);

// Runs the process that reads NVML. Nothing here waits for NVML.
class NvmlLink {
 public:
  // Silence for that long is trouble.
  explicit NvmlLink(uint64_t patience_ns);
  NvmlLink(const NvmlLink&) = delete;
  NvmlLink& operator=(const NvmlLink&) = delete;
  ~NvmlLink();

  void watch(uint32_t device, const std::string& uuid);
  // The next reading that has come, if any.
  [[nodiscard]] std::optional<nvml::Reply> take();
  // Call it about once a second, after taking all readings.
  void check_for_silence();

  // The first. Readings may still come, as of other devices.
  [[nodiscard]] const std::optional<NvmlTrouble>& trouble() const { return trouble_; }

 private:
  void note(NvmlTrouble trouble);

  UniqueFd socket_;
  int pid_ = -1;
  uint64_t patience_ns_;
  uint64_t checked_ns_;
  uint64_t silent_ns_ = 0;
  std::optional<NvmlTrouble> trouble_;
};

}  // namespace sprof::sampler
