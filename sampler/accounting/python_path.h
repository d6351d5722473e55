#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "base/hash.h"
#include "sampler/python/stack_walker.h"

namespace sprof::sampler {

// A Python stack in a form that samples and looks share: from the root, each frame's code and then
// its position.
struct PythonPath {
  std::vector<uint64_t> steps;

  PythonPath() = default;
  // `frames` has the leaf first.
  explicit PythonPath(std::span<const python::Frame> frames) {
    steps.reserve(2 * frames.size());
    for (size_t i = frames.size(); i-- != 0;) {
      steps.insert(steps.end(), {frames[i].code, static_cast<uint64_t>(frames[i].offset)});
    }
  }

  [[nodiscard]] uint64_t key() const { return hash_bytes(std::as_bytes(std::span(steps))); }
  [[nodiscard]] size_t common_steps(const PythonPath& other) const {
    return static_cast<size_t>(std::ranges::mismatch(steps, other.steps).in1 - steps.begin());
  }
};

}  // namespace sprof::sampler
