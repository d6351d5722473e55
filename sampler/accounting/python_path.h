#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "base/hash.h"
#include "sampler/cpython/stack_walker.h"

namespace sprof::sampler {

// A Python stack in a form that samples and looks share: the region, and then from the root
// each frame's code and its position. It is empty if there are no frames.
struct PythonPath {
  std::vector<uint64_t> steps;

  PythonPath() = default;
  // `frames` has the leaf first.
  explicit PythonPath(std::span<const python::Frame> frames, uint64_t region = 0) {
    if (frames.empty()) return;
    steps.reserve(1 + 2 * frames.size());
    steps.push_back(region);
    for (size_t i = frames.size(); i-- != 0;) {
      steps.insert(steps.end(), {frames[i].code, static_cast<uint64_t>(frames[i].offset)});
    }
  }

  [[nodiscard]] static size_t frames_in(size_t step_count) { return step_count / 2; }
  [[nodiscard]] uint64_t key() const { return hash_bytes(std::as_bytes(std::span(steps))); }
  [[nodiscard]] size_t common_steps(const PythonPath& other) const {
    return static_cast<size_t>(std::ranges::mismatch(steps, other.steps).in1 - steps.begin());
  }
};

}  // namespace sprof::sampler
