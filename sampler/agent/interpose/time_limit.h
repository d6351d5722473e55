#pragma once

#include <algorithm>

#include "base/clock.h"

namespace sprof::agent {

// A call's relative time-out, which must not start over when the call is repeated. Null is none.
class TimeLimit {
 public:
  explicit TimeLimit(const timespec* length) noexcept
      : length_(length), start_ns_(length != nullptr ? monotonic_ns() : 0) {}

  [[nodiscard]] const timespec* left(bool is_repeat) noexcept {
    if (!is_repeat || length_ == nullptr) return length_;
    const timespec used = to_timespec(monotonic_ns() - start_ns_);
    left_ = {length_->tv_sec - used.tv_sec, length_->tv_nsec - used.tv_nsec};
    if (left_.tv_nsec < 0) left_ = {left_.tv_sec - 1, left_.tv_nsec + long{kNsPerSecond}};
    if (left_.tv_sec < 0) left_ = {};
    return &left_;
  }

 private:
  const timespec* length_;
  uint64_t start_ns_;
  timespec left_{};
};

// The same in milliseconds, where a negative count is none.
class MillisecondLimit {
 public:
  explicit MillisecondLimit(int length) noexcept
      : length_(length), start_ns_(length > 0 ? monotonic_ns() : 0) {}

  [[nodiscard]] int left(bool is_repeat) const noexcept {
    if (!is_repeat || length_ <= 0) return length_;
    const uint64_t used = (monotonic_ns() - start_ns_) / kNsPerMs;
    return length_ - static_cast<int>(std::min<uint64_t>(used, length_));
  }

 private:
  int length_;
  uint64_t start_ns_;
};

}  // namespace sprof::agent
