#pragma once

#include <linux/perf_event.h>

#include <functional>
#include <optional>
#include <vector>

#include "base/bytes.h"
#include "base/mapped_range.h"
#include "base/unique_fd.h"

namespace sprof::sampler {

// On failure the result is empty and errno says why.
[[nodiscard]] UniqueFd open_perf_event(const perf_event_attr& attributes, int tid);

// A perf event on another process's thread, with Linux's buffer of its records.
class PerfBuffer {
 public:
  using Consumer = std::function<void(const perf_event_header& header, Bytes body)>;

  // Halves the buffer from `size` down to `least_size` where locked memory is short.
  static std::optional<PerfBuffer> open(const perf_event_attr& attributes, int tid, size_t size,
                                        size_t least_size);

  // Returns the share of the buffer that was in use.
  double drain(const Consumer& consume);
  // The current period starts over.
  void set_period(uint64_t period);

 private:
  UniqueFd event_;
  MappedRange mapping_;
};

}  // namespace sprof::sampler
