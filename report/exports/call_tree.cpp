#include "report/exports/call_tree.h"

namespace sprof::report {

uint32_t CallTree::child_of(uint32_t parent, uint32_t frame) {
  const auto [entry, added] = index_.try_emplace(pack(parent, frame), size());
  if (added) nodes_.push_back({parent, frame});
  return entry->second;
}

uint32_t CallTree::add(std::span<const uint32_t> path) {
  uint32_t node = 0;
  for (const uint32_t frame : path) node = child_of(node, frame);
  return node;
}

}  // namespace sprof::report
