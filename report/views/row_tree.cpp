#include "report/views/row_tree.h"

#include <algorithm>
#include <utility>

namespace sprof::report {

uint32_t RowTree::add(std::span<const uint32_t> path, const Weights& weights) {
  const uint32_t node = nodes_.add(path);
  uint32_t& self = selves_[node];
  if (self == 0) self = hold({});
  weights_[self] += weights;
  return node;
}

void RowTree::finish() {
  links_.resize(nodes_.size());
  for (const auto& [node, self] : selves_) links_[node].total = self;
  // A total with a single part is that part, until a second comes.
  std::vector<bool> owns_total(links_.size());
  for (uint32_t node = nodes_.size() - 1; node != 0; --node) {
    const uint32_t above = nodes_[node].parent;
    Links& parent = links_[above];
    links_[node].next_sibling = std::exchange(parent.first_child, node);
    if (parent.total == 0) {
      parent.total = links_[node].total;
      continue;
    }
    if (!owns_total[above]) parent.total = hold(total_of(above));
    owns_total[above] = true;
    weights_[parent.total] += total_of(node);
  }
}

void RowTree::walk(Metric metric, const Visit& visit) const {
  // Stacks can be too deep to recurse over.
  std::vector<std::pair<uint32_t, uint32_t>> pending = {{0, 0}};
  while (!pending.empty()) {
    const auto [node, depth] = pending.back();
    pending.pop_back();
    if (node != 0) visit(nodes_[node].frame, depth - 1, self_of(node), total_of(node));
    const auto first = static_cast<ptrdiff_t>(pending.size());
    for (uint32_t child = links_[node].first_child; child != 0;
         child = links_[child].next_sibling) {
      if (total_of(child).counts_for(metric)) pending.emplace_back(child, depth + 1);
    }
    std::ranges::sort(pending.begin() + first, pending.end(), {}, [&](const auto& child) {
      return std::pair(total_of(child.first).of(metric), child.first);
    });
  }
}

std::vector<Row> RowTree::rows(Metric metric,
                               const std::function<Row(uint32_t, uint32_t)>& describe) const {
  std::vector<Row> made;
  walk(metric, [&](uint32_t key, uint32_t depth, const Weights& self, const Weights& total) {
    Row& row = made.emplace_back(describe(key, depth));
    row.self = self;
    row.total = total;
    row.indent = depth;
  });
  return made;
}

uint32_t RowTree::hold(const Weights& weights) {
  weights_.push_back(weights);
  return static_cast<uint32_t>(weights_.size() - 1);
}

const Weights& RowTree::self_of(uint32_t node) const {
  const auto self = selves_.find(node);
  return weights_[self != selves_.end() ? self->second : 0];
}

}  // namespace sprof::report
