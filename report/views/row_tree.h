#pragma once

#include <algorithm>

#include "base/int_map.h"
#include "report/table.h"

namespace sprof::report {

// Self and total weights for paths of keys.
class RowTree {
 public:
  // Returns the node that the path ends at. The root is 0.
  template <typename Keys>
  uint32_t add(const Keys& path, const Weights& weights) {
    uint32_t node = 0;
    for (const uint64_t key : path) {
      const auto [child, added] = index_.try_emplace({node, key}, nodes_.size());
      if (added) {
        nodes_[node].children.push_back(child->second);
        nodes_.push_back({key});
      }
      node = child->second;
      nodes_[node].total += weights;
    }
    nodes_[node].self += weights;
    return node;
  }

  [[nodiscard]] size_t size() const { return nodes_.size(); }
  [[nodiscard]] uint64_t key_of(uint32_t node) const { return nodes_[node].key; }
  [[nodiscard]] const std::vector<uint32_t>& children_of(uint32_t node) const {
    return nodes_[node].children;
  }

  // Depth first, heaviest child first. `describe` makes a row from a key and its depth.
  template <typename Describe>
  [[nodiscard]] std::vector<Row> rows(Metric metric, Describe describe) {
    std::vector<Row> rows;
    // Stacks can be too deep to recurse over.
    std::vector<std::pair<uint32_t, uint32_t>> pending = {{0, 0}};
    while (!pending.empty()) {
      const auto [id, depth] = pending.back();
      pending.pop_back();
      Node& node = nodes_[id];
      if (id != 0) {
        Row& row = rows.emplace_back(describe(node.key, depth - 1));
        row.self = node.self;
        row.total = node.total;
        row.indent = depth - 1;
      }
      std::ranges::stable_sort(node.children, {},
                               [&](uint32_t child) { return nodes_[child].total.of(metric); });
      for (const uint32_t child : node.children) {
        if (nodes_[child].total.counts_for(metric)) pending.emplace_back(child, depth + 1);
      }
    }
    return rows;
  }

 private:
  struct Node {
    uint64_t key = 0;
    Weights self{};
    Weights total{};
    std::vector<uint32_t> children{};
  };

  std::vector<Node> nodes_ = {{}};
  IntPairMap<uint32_t> index_;
};

}  // namespace sprof::report
