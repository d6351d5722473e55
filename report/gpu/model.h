// What a profile knows of GPUs beyond the GPU time in its entries.
#pragma once

#include <map>
#include <vector>

#include "base/clock.h"
#include "recording/records.h"
#include "report/gpu/state_sums.h"

namespace sprof::report {

// Busy time in equal bins from the start of the recording. The bins widen as a run gets long.
class BusyHistory {
 public:
  // Spreads it evenly from `from_ns` to `to_ns`.
  void add(uint64_t from_ns, uint64_t to_ns, uint64_t busy_ns);

  [[nodiscard]] uint64_t bin_ns() const { return bin_ns_; }
  [[nodiscard]] const std::vector<uint64_t>& bins() const { return bins_; }

 private:
  uint64_t bin_ns_ = 100 * kNsPerMs;
  std::vector<uint64_t> bins_;
};

struct GpuWork {
  uint64_t busy_ns = 0;      // Where n calls overlap, each has 1/n of the time.
  uint64_t duration_ns = 0;  // With overlaps counted in full.
  uint64_t calls = 0;

  GpuWork& operator+=(const GpuWork& other) {
    busy_ns += other.busy_ns;
    duration_ns += other.duration_ns;
    calls += other.calls;
    return *this;
  }
};

struct GpuDevice {
  recording::Device record;
  uint64_t wall_ns = 0;  // From the job's first use of it to the end of the recording.
  GpuWork kernels{};
  GpuWork transfers{};
  BusyHistory history{};
  // By the index of the recording, and by slice.
  std::map<std::pair<uint32_t, uint32_t>, StateSums> states{};

  [[nodiscard]] uint64_t busy_ns() const { return kernels.busy_ns + transfers.busy_ns; }
};

// A kernel or a kind of transfer, in one process.
struct GpuKernel {
  GpuWork work;
  uint64_t pc_samples = 0;
  std::map<uint32_t, uint64_t> samples_by_stall;  // By the index of the stall's function.
};

struct GpuProfile {
  std::vector<GpuDevice> devices;
  // By the indexes of the process and of the function.
  std::map<std::pair<uint32_t, uint32_t>, GpuKernel> kernels;
  // Some recording has no kernel records, so its times come from counting PC samples.
  bool is_estimated = false;
};

}  // namespace sprof::report
