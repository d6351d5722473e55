#include "report/views/overview/library_loop.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "report/views/views.h"

namespace sprof::report {
namespace {

struct Call {
  Weights self;
  Weights total;
  std::map<uint32_t, Call> callees;  // By frame.

  [[nodiscard]] const Call* heaviest_callee() const {
    const auto found = std::ranges::max_element(
        callees, {}, [](const auto& callee) { return callee.second.total.wall_ns; });
    return found != callees.end() ? &found->second : nullptr;
  }

  // Whether looking inside would tell more than a chain of wrappers.
  [[nodiscard]] bool branches() const {
    const Call* fork = this;
    const Call* next = heaviest_callee();
    for (; next != nullptr && next->total.wall_ns * 20 > total.wall_ns * 19;
         next = next->heaviest_callee()) {
      fork = next;
    }
    return next != nullptr && (fork->total.wall_ns - fork->self.wall_ns) * 2 > total.wall_ns;
  }
};

// The user's slowest line that is outside the model and yet runs it, if it has a quarter of the
// time. Their hooks and modules may have the rest.
std::optional<uint32_t> find_loop_line(const Selection& leads, const StackFacts& facts) {
  std::map<uint32_t, uint64_t> model_ns;
  std::map<uint32_t, uint64_t> wall_ns;
  leads.for_each_entry([&](const Entry& entry) {
    const StackFact fact = facts.of(entry.stack);
    if (fact.users_stack == 0 || facts.of(fact.users_stack).phase != Phase::kOther) return;
    const uint32_t line = leads.profile().stacks[fact.users_stack].frame;
    wall_ns[line] += entry.weights.wall_ns;
    if (fact.runs_model()) model_ns[line] += entry.weights.wall_ns;
  });
  std::erase_if(wall_ns, [&](const auto& line) { return model_ns[line.first] == 0; });
  const auto most =
      std::ranges::max_element(wall_ns, {}, [](const auto& line) { return line.second; });
  if (most == wall_ns.end() || most->second * 4 <= leads.total().wall_ns) return std::nullopt;
  return most->first;
}

// The Python calls under that line, down to where a phase begins. An optimizer's closure counts as
// called by the line itself.
Call gather_calls(const Selection& leads, const StackFacts& facts, uint32_t line) {
  const Profile& profile = leads.profile();
  Call root;
  std::vector<uint32_t> path;
  leads.for_each_entry([&](const Entry& entry) {
    const uint32_t top = facts.of(entry.stack).users_stack;
    if (top == 0 || profile.stacks[top].frame != line) return;
    path.clear();
    for (uint32_t id = entry.stack; id != top; id = profile.stacks[id].parent) {
      const StackFact fact = facts.of(id);
      if (fact.phase != Phase::kOther || fact.has(tag::kDynamoCall)) {
        if (!path.empty()) break;
      } else if (fact.python_stack == id) {
        path.push_back(profile.stacks[id].frame);
      }
    }
    Call* call = &root;
    call->total += entry.weights;
    for (auto frame = path.rbegin(); frame != path.rend(); ++frame) {
      call = &call->callees[*frame];
      call->total += entry.weights;
    }
    call->self += entry.weights;
  });
  return root;
}

// A line with over a third of the time gives way to those that it calls. So do the library's entry
// and its wrappers, which a closure may have left with less.
std::map<uint32_t, Weights> choose_lines(uint32_t line, const Call& root) {
  std::map<uint32_t, Weights> lines;
  std::vector<std::tuple<uint32_t, const Call*, bool>> pending = {{line, &root, true}};
  while (!pending.empty()) {
    const auto [frame, call, is_wrapper] = pending.back();
    pending.pop_back();
    const bool opens =
        (is_wrapper || call->total.wall_ns * 3 > root.total.wall_ns) && call->branches();
    lines[frame] += opens ? call->self : call->total;
    if (!opens) continue;
    for (const auto& [next, callee] : call->callees) {
      const bool has_nearly_all = callee.total.wall_ns * 20 > call->total.wall_ns * 19;
      pending.emplace_back(next, &callee, call == &root || (is_wrapper && has_nearly_all));
    }
  }
  return lines;
}

}  // namespace

Table library_loop_lines(const Selection& leads, const StackFacts& facts) {
  const Profile& profile = leads.profile();
  Table table{
      "library-lines", "THE LIBRARY'S LINE, INSIDE THAT CALL", {"function", "file", "line"}};
  const std::optional<uint32_t> line = find_loop_line(leads, facts);
  if (!line) return table;
  const Call root = gather_calls(leads, facts, *line);
  if (!root.branches()) return table;
  table.total = root.total;
  SourceText sources(profile);
  for (const auto& [frame, weights] : choose_lines(*line, root)) {
    table.rows.push_back(line_row(profile, frame, sources));
    table.rows.back().self = table.rows.back().total = weights;
  }
  sort_rows(table.rows, Metric::kWall);
  return table;
}

}  // namespace sprof::report
