#pragma once

#include <optional>
#include <string>

#include "recording/records.h"

namespace sprof::sampler {

// Reads a process's memory, I/O and CPU throttling from /proc and its cgroup.
class ResourceMeter {
 public:
  explicit ResourceMeter(int pid) : pid_(pid) {}

  // Fills in all but the time, the process and its CPU time. Nothing once it has exited.
  [[nodiscard]] std::optional<recording::Resources> read();

 private:
  [[nodiscard]] uint64_t throttled_ns() const;

  int pid_;
  std::optional<std::vector<std::string>> cpu_statistics_;  // Paths.
  uint64_t throttled_before_ns_ = 0;
};

}  // namespace sprof::sampler
