#include "report/gpu/model.h"

#include <algorithm>

#include "report/time_slices.h"

namespace sprof::report {

void BusyHistory::add(uint64_t from_ns, uint64_t to_ns, uint64_t busy_ns) {
  constexpr size_t kMaxBins = 2048;
  to_ns = std::max(to_ns, from_ns + 1);
  for (; to_ns / bin_ns_ >= kMaxBins; bin_ns_ *= 2) {
    std::vector<uint64_t> wider((bins_.size() + 1) / 2);
    for (size_t i = 0; i < bins_.size(); ++i) wider[i / 2] += bins_[i];
    bins_ = std::move(wider);
  }
  for (uint64_t at_ns = from_ns; at_ns < to_ns;) {
    const uint64_t bin = at_ns / bin_ns_;
    const uint64_t next_ns = at_ns + std::min(to_ns - at_ns, bin_ns_ - at_ns % bin_ns_);
    bins_.resize(std::max<size_t>(bins_.size(), bin + 1));
    bins_[bin] +=
        SlicePart{0, next_ns, at_ns - from_ns, next_ns - from_ns, to_ns - from_ns}.of(busy_ns);
    at_ns = next_ns;
  }
}

}  // namespace sprof::report
