#include "report/analysis/findings/graph_breaks.h"

#include <re2/re2.h>

#include <algorithm>
#include <set>

namespace sprof::report {
namespace {

using Place = std::pair<std::string_view, uint32_t>;  // A file and a line.

// `Block.forward` for `Block.torch_dynamo_resume_in_forward_at_27`; nothing for other functions.
std::optional<std::string> resumed_name(const Function& function) {
  static const RE2 kResumed(
      R"((.*?)(?:(?:torch_dynamo_resume_in_)+(.*?)(?:_at_\d+)+|(?:<resume in )+([^>]*)>+))");
  std::string owner;
  std::string name;
  std::string older_name;
  if (!RE2::FullMatch(function.name, kResumed, &owner, &name, &older_name)) return std::nullopt;
  return owner + name + older_name;
}

bool is_overhead(const StackFact& fact) {
  using enum Activity;
  const Activity activity = fact.activity;
  return fact.phase != Phase::kCompiling && !fact.has(tag::kCollecting | tag::kProfiler) &&
         (activity == kPython || activity == kDispatch || activity == kAutograd ||
          activity == kGpuCall || (activity == kAllocation && !fact.has(tag::kPageFault)));
}

class BreakFinder {
 public:
  explicit BreakFinder(const Evidence& evidence)
      : profile_(evidence.profile()), facts_(evidence.facts) {}

  // The user's line that made the outermost compiled call in a stack.
  [[nodiscard]] uint32_t call_of(uint32_t stack) const {
    while (facts_.of(stack).has(tag::kDynamoCall)) stack = profile_.stacks[stack].parent;
    return profile_.stacks[facts_.of(stack).users_stack].frame;
  }

  // Gives the time to the innermost break in the stack.
  void add(uint32_t stack, uint64_t ns) {
    uint32_t id = facts_.of(stack).python_stack;
    while (id != 0 && !name_before_break(id)) id = caller_of(id);
    if (id == 0) return;
    const Function& resumed = function_at(id);
    const std::string name = name_before_break(id).value_or("");
    const auto [found, is_new] = breaks_.try_emplace({resumed.file, resumed.first_line});
    found->second.ns += ns;

    // Up through this function's earlier pieces, to the call that it was entered by.
    while (id != 0 && function_at(id).file == resumed.file && name_before_break(id) == name)
      id = caller_of(id);
    const uint32_t call = caller_of(id);
    for (id = call; facts_.of(id).has(tag::kDynamoCall); id = caller_of(id))
      leading_to_breaks_.emplace(function_at(id).file, line_at(id).line);
    if (!is_new) return;
    found->second.place = {resumed, resumed.first_line};
    found->second.place.function.name = name;
    found->second.place.function.line_mark.clear();
    if (const uint32_t users = facts_.of(call).users_stack; users != 0 && !resumed.is_users) {
      found->second.users_call = CodeLine::of(profile_, profile_.stacks[users].frame);
    }
  }

  [[nodiscard]] std::vector<GraphBreak> causes() const {
    std::vector<GraphBreak> causes;
    for (const auto& [place, found] : breaks_) {
      if (!leading_to_breaks_.contains(place)) causes.push_back(found);
    }
    std::ranges::stable_sort(causes, std::greater(), &GraphBreak::ns);
    return causes;
  }

 private:
  [[nodiscard]] const Frame& line_at(uint32_t stack) const {
    return profile_.frames[profile_.stacks[stack].frame];
  }
  [[nodiscard]] const Function& function_at(uint32_t stack) const {
    return profile_.functions[line_at(stack).function];
  }
  [[nodiscard]] uint32_t caller_of(uint32_t stack) const {
    return facts_.of(profile_.stacks[stack].parent).python_stack;
  }
  const std::optional<std::string>& name_before_break(uint32_t stack) {
    const auto [found, is_new] = names_.try_emplace(line_at(stack).function);
    if (is_new) found->second = resumed_name(function_at(stack));
    return found->second;
  }

  const Profile& profile_;
  const StackFacts& facts_;
  std::map<uint32_t, std::optional<std::string>> names_;  // By function.
  std::map<Place, GraphBreak> breaks_;
  std::set<Place> leading_to_breaks_;
};

}  // namespace

GraphBreaks find_graph_breaks(const Evidence& evidence) {
  BreakFinder finder(evidence);
  std::set<uint32_t> broken_calls;
  evidence.selection.for_each_entry([&](const Entry& entry) {
    if (!evidence.is_lead(entry) || !evidence.facts.of(entry.stack).has(tag::kAfterGraphBreak))
      return;
    // A break that was only seen while compiling may still be the cause of others.
    finder.add(entry.stack, evidence.facts.of(entry.stack).phase != Phase::kCompiling
                                ? entry.weights.wall_ns
                                : 0);
    if (entry.slice == kSteadySlice) broken_calls.insert(finder.call_of(entry.stack));
  });
  if (broken_calls.empty()) return {};
  const Amount overhead = evidence.of_steady_lead([&](const Entry& entry, const StackFact& fact) {
    const bool counts = fact.has(tag::kDynamoCall) && is_overhead(fact) &&
                        broken_calls.contains(finder.call_of(entry.stack));
    return counts ? entry.weights.wall_ns : 0;
  });
  return {finder.causes(), overhead.ns};
}

}  // namespace sprof::report
