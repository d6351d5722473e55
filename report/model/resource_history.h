#pragma once

#include <algorithm>
#include <vector>

#include "recording/records.h"

namespace sprof::report {

// One process's resources over time, thinned evenly so that a long run stays small.
class ResourceHistory {
 public:
  void add(const recording::Resources& point) {
    peak_resident_bytes_ = std::max(peak_resident_bytes_, point.resident_bytes);
    // The newest point always stands last, whether or not it is one to keep.
    if (last_is_provisional_) points_.pop_back();
    points_.push_back(point);
    last_is_provisional_ = seen_++ % stride_ != 0;
    if (last_is_provisional_ || points_.size() <= kMaxPoints) return;
    for (size_t i = 0; 2 * i < points_.size(); ++i) points_[i] = points_[2 * i];
    points_.resize(kMaxPoints / 2 + 1);
    stride_ *= 2;
  }

  [[nodiscard]] const std::vector<recording::Resources>& points() const { return points_; }
  [[nodiscard]] recording::Resources last() const {
    return points_.empty() ? recording::Resources{} : points_.back();
  }
  [[nodiscard]] uint64_t peak_resident_bytes() const { return peak_resident_bytes_; }

 private:
  static constexpr size_t kMaxPoints = 512;

  std::vector<recording::Resources> points_;
  uint64_t peak_resident_bytes_ = 0;
  uint64_t seen_ = 0;
  uint64_t stride_ = 1;
  bool last_is_provisional_ = false;
};

}  // namespace sprof::report
