#pragma once

#include <functional>

#include "base/unique_fd.h"
#include "report/model/profile.h"

namespace sprof::report {

// An entry with its time, packed.
struct TimedSample {
  enum class State : uint8_t { kRunning, kRunnable, kBlocked };

  uint64_t end_ns = 0;
  uint64_t amount = 0;  // Of `metric`.
  uint64_t wall_ns = 0;
  uint32_t stack = 0;
  uint32_t thread = 0;
  uint32_t region = 0;
  uint16_t slice = 0;
  StepPart part = StepPart::kOutside;
  State state = State::kRunning;
  Metric metric = Metric::kCpu;  // With any other, it is none of a thread's time and has no state.

  [[nodiscard]] static TimedSample of(uint64_t end_ns, const Entry& entry);
  [[nodiscard]] Entry entry() const;
};

// Puts any number of samples in order with fixed memory, by way of a temporary file.
class SampleLog {
 public:
  explicit SampleLog(size_t samples_in_memory = size_t{1} << 19) : capacity_(samples_in_memory) {}

  // Throws Error if there is no room for the file.
  void add(const TimedSample& sample);
  // After the last sample.
  void finish();

  // Thread by thread: its own samples by time, and then the GPU work that it launched. Stops when
  // `visit` returns false.
  void replay(const std::function<bool(const TimedSample&)>& visit) const;

  [[nodiscard]] uint64_t size() const { return spilled_ + recent_.size(); }

 private:
  void spill();

  size_t capacity_;
  std::vector<TimedSample> recent_;
  UniqueFd file_;  // Sorted runs of `capacity_` samples.
  uint64_t spilled_ = 0;
};

}  // namespace sprof::report
