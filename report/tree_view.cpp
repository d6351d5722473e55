#include <algorithm>

#include "base/int_map.h"
#include "report/naming.h"
#include "report/views.h"

namespace sprof::report {
namespace {

struct Node {
  uint32_t frame = 0;
  Weights self{};
  Weights total{};
  std::vector<uint32_t> children{};
};

std::vector<Node> build_tree(const Selection& selection) {
  std::vector<Node> nodes(1);
  IntMap<uint32_t> index;
  selection.for_each([&](std::span<const uint32_t> stack, const Entry& entry) {
    uint32_t node = 0;
    for (const uint32_t frame : stack) {
      const auto [child, added] = index.try_emplace(pack(node, frame), nodes.size());
      if (added) {
        nodes[node].children.push_back(child->second);
        nodes.push_back({frame});
      }
      node = child->second;
      nodes[node].total += entry.weights;
    }
    nodes[node].self += entry.weights;
  });
  return nodes;
}

}  // namespace

Table call_tree(const Selection& selection) {
  const Profile& profile = selection.profile();
  std::vector<Node> nodes = build_tree(selection);
  Table table{"tree", "CALL TREE", {"depth"}, selection.total()};
  table.is_tree = true;

  // Depth first, heaviest child first. Stacks can be too deep to recurse over.
  std::vector<std::pair<uint32_t, uint32_t>> pending = {{0, 0}};
  while (!pending.empty()) {
    const auto [id, depth] = pending.back();
    pending.pop_back();
    Node& node = nodes[id];
    if (id != 0) {
      table.rows.push_back({.name = frame_label(profile, node.frame),
                            .self = node.self,
                            .total = node.total,
                            .values = {depth - 1},
                            .label = brief_label(profile, node.frame),
                            .indent = depth - 1,
                            .is_users = profile.function_of(node.frame).is_users});
    }
    std::ranges::stable_sort(node.children, {}, [&](uint32_t child) {
      return nodes[child].total.of(selection.metric());
    });
    for (const uint32_t child : node.children) {
      if (nodes[child].total.counts_for(selection.metric())) pending.emplace_back(child, depth + 1);
    }
  }
  return table;
}

}  // namespace sprof::report
