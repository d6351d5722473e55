#pragma once

#include <string>

#include "report/model/profile.h"

namespace sprof::test {

struct RandomRecording {
  std::string bytes;
  // What was put in. Of the weights, only those of the four metrics are filled in.
  report::Weights total;
  uint64_t samples = 0;
};

// A recording with every kind of record, function and sample, under names that reports know.
// It follows from `seed` alone.
[[nodiscard]] RandomRecording random_recording(uint64_t seed, size_t sample_count);

}  // namespace sprof::test
