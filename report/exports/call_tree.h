#pragma once

#include <span>

#include "base/int_map.h"
#include "report/model.h"

namespace sprof::report {

// Paths of small integers that share their beginnings. A node comes after its parent, and node 0
// is the empty path.
class CallTree {
 public:
  uint32_t child_of(uint32_t parent, uint32_t frame);
  uint32_t add(std::span<const uint32_t> path);

  [[nodiscard]] const StackNode& operator[](uint32_t node) const { return nodes_[node]; }
  [[nodiscard]] uint32_t size() const { return static_cast<uint32_t>(nodes_.size()); }

  // Turns each node's own amount into that of all that is below it too.
  template <typename Amount>
  void accumulate(std::vector<Amount>& amounts) const {
    amounts.resize(size());
    for (uint32_t node = size() - 1; node != 0; --node)
      amounts[nodes_[node].parent] += amounts[node];
  }

 private:
  std::vector<StackNode> nodes_ = {{}};
  IntMap<uint32_t> index_;
};

}  // namespace sprof::report
