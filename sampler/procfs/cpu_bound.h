#pragma once

#include <cstdint>

namespace sprof::sampler {

// Holds the CPU time that an agent reports against Linux's clock of its process. A stray write
// to the shared memory can then not make up time.
class CpuBound {
 public:
  // The process has run only since `since_ns`, unless its clock says otherwise.
  CpuBound(int pid, uint64_t period_ns, uint64_t since_ns);

  void see_clock(uint64_t cpu_ns);

  // Whether the process can have used this much in all.
  [[nodiscard]] bool could_have_used(uint64_t cpu_ns);
  // The same for time that comes on top of what has been taken so far. If so, it is taken.
  [[nodiscard]] bool take(uint64_t cpu_ns);

 private:
  uint64_t most_used_ns();

  int pid_;
  uint64_t slack_ns_;  // Amounts up to this need no look at the clock.
  uint64_t seen_at_ns_;
  uint64_t seen_cpu_ns_ = 0;
  uint64_t taken_ns_ = 0;
};

}  // namespace sprof::sampler
