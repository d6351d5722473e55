#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/clock.h"
#include "base/files.h"
#include "base/units.h"
#include "recording/markers.h"
#include "report/facts/stack_facts.h"
#include "report/frameworks/operator_names.h"
#include "report/naming/naming.h"
#include "report/views/pytorch_views.h"
#include "report/views/row_tree.h"

namespace sprof::report {
namespace {

// The first half of a place in the tree is the index of a function, or one of these.
constexpr uint32_t kOutside = ~0U;
constexpr uint32_t kBackward = ~1U;
constexpr uint32_t kEngine = ~2U;
constexpr uint32_t kSpinning = ~3U;
constexpr uint32_t kPoolSpinning = ~4U;
constexpr uint32_t kEngineWait = ~5U;
constexpr uint32_t kRecomputed = ~6U;
constexpr uint32_t kNoCaller = ~0U;

struct ForwardOperator {
  std::string name;
  Weights total;
  std::map<std::string_view, uint64_t> by_class;
};

class ModuleTree {
 public:
  explicit ModuleTree(const Selection& selection)
      : profile_(selection.profile()), metric_(selection.metric()), facts_(profile_) {}

  uint32_t add(const Entry& entry) {
    stacks_.clear();
    for (uint32_t id = entry.stack; id != 0; id = profile_.stacks[id].parent) stacks_.push_back(id);
    std::ranges::reverse(stacks_);
    const StackFact fact = facts_.of(entry.stack);
    const bool is_backward = fact.phase == Phase::kBackward;
    path_.clear();
    recomputed_.clear();
    uint32_t caller = kNoCaller;
    uint32_t node = kEngine;
    for (const uint32_t id : stacks_) {
      const uint32_t frame = profile_.stacks[id].frame;
      const Function& function = profile_.function_of(frame);
      const uint32_t index = profile_.frames[frame].function;
      if (function.kind == FunctionKind::kModuleClass)
        (facts_.of(id).phase == Phase::kBackward ? recomputed_ : path_)
            .push_back(pack(index, caller));
      if (function.kind == FunctionKind::kPython) caller = frame;
      if (is_autograd_node(function)) node = index;
      if (function.has(trait::kAutogradQueue)) node = kEngineWait;
    }
    if (fact.has(tag::kRecomputing) && (is_backward || !recomputed_.empty())) {
      path_.insert(path_.end(), {pack(kBackward, kNoCaller), pack(kRecomputed, kNoCaller)});
      path_.insert(path_.end(), recomputed_.begin(), recomputed_.end());
    } else if (is_backward) {
      path_.insert(path_.end(), {pack(kBackward, kNoCaller), pack(node, kNoCaller)});
    } else {
      note_forward(entry);
    }
    // A worker between two parallel loops serves no line at all.
    if (fact.spins() && fact.python_stack == 0 && path_.empty())
      path_ = {pack(fact.activity == Activity::kSpinning ? kSpinning : kPoolSpinning, kNoCaller)};
    if (path_.empty()) path_ = {pack(kOutside, kNoCaller)};
    keys_.clear();
    for (const uint64_t place : path_) {
      const auto [key, added] = key_of_.try_emplace(place, places_.size());
      if (added) places_.push_back(place);
      keys_.push_back(key->second);
    }
    return tree_.add(keys_, entry.weights);
  }

  [[nodiscard]] std::vector<ModuleNode> nodes() const {
    const CallTree& tree = tree_.nodes();
    std::vector<ModuleNode> nodes(tree.size());
    for (uint32_t node = 1; node < tree.size(); ++node) {
      nodes[node] = {tree[node].parent, describe(tree[node].frame)};
    }
    return nodes;
  }

  [[nodiscard]] std::vector<Row> rows() {
    tree_.finish();
    return tree_.rows(metric_, [&](uint32_t key, uint32_t depth) {
      Row row = describe(key);
      row.values.emplace_back(depth);
      return row;
    });
  }

 private:
  void note_forward(const Entry& entry) {
    const std::string_view owner =
        path_.empty() ? std::string_view("no module") : profile_.functions[path_.back() >> 32].name;
    std::vector<const ForwardOperator*> met;
    for (const uint32_t id : stacks_) {
      const uint32_t frame = profile_.stacks[id].frame;
      if (!is_aten_operator(profile_.function_of(frame))) continue;
      const std::string& name = profile_.function_of(frame).operator_name;
      const auto [stem, added] = stems_.try_emplace(profile_.frames[frame].function);
      if (added) stem->second = &forward_[operator_stem(name)];
      ForwardOperator& forward = *stem->second;
      if (std::ranges::count(met, &forward) != 0) continue;
      met.push_back(&forward);
      if (forward.name.empty() || name.size() < forward.name.size()) forward.name = name;
      forward.total += entry.weights;
      forward.by_class[owner] += entry.weights.of(metric_);
    }
  }

  // The values are the kind, the class, the caller, the forward operator and its time.
  [[nodiscard]] Row describe(uint32_t key) const {
    const auto index = static_cast<uint32_t>(places_[key] >> 32);
    const auto caller = static_cast<uint32_t>(places_[key]);
    const auto other = [](std::string_view name, const char* remark) {
      return Row{.name = std::string(name), .values = {"other", "", "", "", 0.0}, .remark = remark};
    };
    if (index == kOutside) return other("[outside any module]", "");
    if (index == kSpinning)
      return other(recording::marker::kParallelSpin, "workers that wait for the next operator");
    if (index == kPoolSpinning)
      return other(recording::marker::kPoolSpin, "workers that wait for the next call");
    if (index == kBackward) return other("[backward]", "split by autograd node");
    if (index == kRecomputed)
      return other("[recomputed activations]", "forward passes that are run again");
    if (index == kEngine) return other("[autograd engine]", "scheduling, and summing gradients");
    if (index == kEngineWait)
      return other("[autograd queue]", "mostly waiting while another thread runs the nodes");
    const Function& function = profile_.functions[index];
    if (function.kind == FunctionKind::kOperator) return describe_node(function.operator_name);
    if (caller == kNoCaller)
      return {.name = function.name, .values = {"module", function.name, "", "", 0.0}};
    const Function& from = profile_.function_of(caller);
    // A container's own line says nothing.
    const bool in_container = from.has(trait::kModuleContainer);
    const std::string place =
        fmt::format("{}:{}", base_name(from.file), profile_.frames[caller].line);
    return {.name = function.name,
            .values = {"module", function.name, frame_label(profile_, caller), "", 0.0},
            .identity = in_container ? "" : function.name + " at " + place,
            .remark = in_container ? "" : place,
            .is_users = from.is_users};
  }

  [[nodiscard]] Row describe_node(const std::string& name) const {
    const auto found = forward_.find(operator_stem(name));
    if (found == forward_.end() || found->second.total.of(metric_) == 0) {
      return {.name = name, .values = {"node", "", "", "", 0.0}};
    }
    const ForwardOperator& forward = found->second;
    const uint64_t weight = forward.total.of(metric_);
    const auto most = std::ranges::max_element(forward.by_class, {},
                                               [](const auto& each) { return each.second; });
    const double seconds = to_seconds(forward.total.time_of(metric_));
    return {.name = name,
            .values = {"node", "", "", forward.name, seconds},
            .remark = fmt::format("forward: {} {:.2f}s, {:.0f}% in {}", forward.name, seconds,
                                  100 * ratio(most->second, weight), most->first)};
  }

  const Profile& profile_;
  Metric metric_;
  StackFacts facts_;
  RowTree tree_;
  std::map<std::string, ForwardOperator> forward_;  // By stem.
  std::map<uint32_t, ForwardOperator*> stems_;      // By function.
  std::vector<uint64_t> places_;                    // By key.
  IntMap<uint32_t> key_of_;
  // Of the entry at hand, root first.
  std::vector<uint32_t> stacks_;
  std::vector<uint64_t> path_;
  std::vector<uint64_t> recomputed_;
  std::vector<uint32_t> keys_;
};

}  // namespace

ModulePlaces place_in_modules(const Selection& selection) {
  ModuleTree tree(selection);
  std::vector<uint32_t> node_of(selection.profile().stacks.size());
  selection.for_each_entry([&](const Entry& entry) { node_of[entry.stack] = tree.add(entry); });
  return {tree.nodes(), std::move(node_of)};
}

Table by_module(const Selection& selection) {
  ModuleTree tree(selection);
  selection.for_each_entry([&](const Entry& entry) { tree.add(entry); });
  Table table{"by-module",
              "MODULE, AND THE LINE THAT CALLS IT",
              {"kind", "class", "caller", "forward_op", "forward_s", "depth"},
              selection.total()};
  table.is_tree = true;
  table.indents_every_level = true;
  table.rows = tree.rows();
  return table;
}

}  // namespace sprof::report
