#pragma once

#include <cupti_pcsampling.h>

#include "tests/cuda/machine.h"

namespace standin {

// The names of a Hopper GPU's stall reasons, by index.
const std::vector<std::string>& stall_reason_names();

// Turns the kernels that one context has run into PC records.
class SampleSource {
 public:
  SampleSource(int device, uint32_t period, std::set<uint32_t> reasons);

  void observe(const Work& kernel);
  // The hardware lags: the latest kernel's samples are decoded only at the end of a range.
  void decode(bool range_ended);
  void discard();

  [[nodiscard]] size_t pending() const { return pcs_.size(); }
  // Shows the first records in `out`, and keeps them.
  void show(CUpti_PCSamplingData& out, size_t most) const;
  // Moves them there, and counts them as the client's.
  void hand_over(CUpti_PCSamplingData& out, size_t most);

 private:
  using Place = std::pair<Function*, uint64_t>;
  using SamplesByReason = std::map<uint32_t, uint32_t>;
  struct Progress {
    uint64_t ns = 0;
    uint64_t samples = 0;  // Those decoded so far.
  };

  void add_samples(Function* kernel, uint64_t from, uint64_t to);

  int device_;
  double samples_per_ns_;
  std::set<uint32_t> reasons_;
  Work latest_;
  std::map<Function*, Progress> kernels_;
  std::map<Place, SamplesByReason> pcs_;
  uint64_t dropped_ = 0;
  uint64_t non_user_ = 0;
};

}  // namespace standin
