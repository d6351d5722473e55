#pragma once

#include <optional>

#include "sampler/procfs/memory_limits.h"

namespace sprof::sampler {

// As in a recording::MemoryState.
struct Resident {
  uint64_t bytes = 0;
  uint64_t most_bytes = 0;  // Since the last reading, as far as Linux tells.
  uint64_t file_bytes = 0;
  uint64_t copied_bytes = 0;
  MemoryRoom room{};
};

// Reads how much of one program's memory is resident, and how much more it may have.
class ResidentMeter {
 public:
  // What a forked child still shares with its parent is the parent's.
  ResidentMeter(int pid, bool is_forked, LimitsByCgroup& limits)
      : pid_(pid), is_forked_(is_forked), all_limits_(limits) {}

  // `tracked_bytes` is what it is known to have allocated. Nothing once it has exited.
  [[nodiscard]] std::optional<Resident> read(uint64_t tracked_bytes);
  // See MemoryLimits::claim_kill.
  [[nodiscard]] recording::MemoryState::Killer claim_kill(bool was_sigkill);

 private:
  void read_copies(uint64_t anonymous_bytes, uint64_t own_bytes);

  int pid_;
  bool is_forked_;
  LimitsByCgroup& all_limits_;
  MemoryLimits* limits_ = nullptr;
  std::string cgroups_;
  std::optional<uint64_t> high_water_bytes_;
  std::optional<uint64_t> inherited_bytes_;
  uint64_t copied_bytes_ = 0;
  uint64_t walked_cpu_ns_ = 0;  // Its clock when its page tables were last walked.
};

}  // namespace sprof::sampler
