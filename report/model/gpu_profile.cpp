#include "report/model/gpu_profile.h"

#include <algorithm>

#include "report/model/slice_part.h"

namespace sprof::report {

namespace {

void add_times(GpuSlice& sum, const GpuSlice& part) {
  sum.wall_ns += part.wall_ns;
  sum.busy_ns += part.busy_ns;
  sum.unseen_ns += part.unseen_ns;
  sum.communication_ns += part.communication_ns;
  sum.exposed_ns += part.exposed_ns;
}

}  // namespace

GpuSlice GpuDevice::times(std::optional<uint32_t> slice) const {
  GpuSlice sum;
  for (const auto& [index, part] : slices) {
    if (slice.value_or(index) == index) add_times(sum, part);
  }
  sum.wall_ns = std::max(sum.wall_ns, sum.busy_ns);
  sum.unseen_ns = std::min(sum.unseen_ns, sum.wall_ns - sum.busy_ns);
  return sum;
}

std::vector<const GpuDevice*> GpuProfile::used_devices(std::optional<uint32_t> slice) const {
  uint64_t most_ns = 0;
  for (const GpuDevice& device : devices) most_ns = std::max(most_ns, device.times(slice).busy_ns);
  std::vector<const GpuDevice*> used;
  for (const GpuDevice& device : devices) {
    if (device.times(slice).busy_ns >= (most_ns + 99) / 100) used.push_back(&device);
  }
  return used;
}

GpuSlice GpuProfile::times(std::optional<uint32_t> slice) const {
  GpuSlice sum;
  for (const GpuDevice* device : used_devices(slice)) add_times(sum, device->times(slice));
  return sum;
}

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
