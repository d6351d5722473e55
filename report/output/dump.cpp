#include "report/output/dump.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "base/safe_text.h"
#include "base/units.h"
#include "report/analysis/quality.h"
#include "report/naming/naming.h"
#include "report/naming/number_list.h"
#include "report/output/json_text.h"

namespace sprof::report {
namespace {

struct Group {
  std::string state;
  std::vector<uint32_t> frames;  // Root first.
  std::vector<const Thread*> threads{};
  bool holds_gil = false;
};

std::vector<Group> group_threads(const Selection& selection) {
  const Profile& profile = selection.profile();
  // The state comes from the whole stack, as a filter may hide its leaf.
  std::map<std::tuple<bool, std::string, std::vector<uint32_t>>, Group> groups;
  selection.for_each([&](std::span<const uint32_t> stack, const Entry& entry) {
    const Function& leaf = profile.function_of(profile.stacks[entry.stack].frame);
    const std::string state = leaf.kind == FunctionKind::kWait && leaf.name.size() > 2
                                  ? leaf.name.substr(1, leaf.name.size() - 2)
                                  : "running";
    if (profile.function_of(stack.back()).kind == FunctionKind::kWait)
      stack = stack.first(stack.size() - 1);
    const std::vector<uint32_t> frames(stack.begin(), stack.end());
    const Thread& thread = profile.threads[entry.thread];
    Group& group =
        groups.try_emplace({thread.main, state, frames}, Group{state, frames}).first->second;
    group.threads.push_back(&thread);
    group.holds_gil |= entry.weights.gil_held_ns != 0;
  });
  std::vector<Group> sorted;
  sorted.reserve(groups.size());
  for (auto& [key, group] : groups) sorted.push_back(std::move(group));
  std::ranges::sort(sorted, {}, [&](const Group& group) {
    const Thread& first = *group.threads.front();
    const recording::Process& process = profile.processes[first.process];
    return std::tuple(!first.main, process.rank.empty(), group.threads.size(), process.pid,
                      first.tid);
  });
  return sorted;
}

std::string describe(const Profile& profile, const Group& group) {
  std::set<uint64_t> pids;
  std::set<uint64_t> ranks;
  std::set<std::string> names;
  for (const Thread* thread : group.threads) {
    const recording::Process& process = profile.processes[thread->process];
    pids.insert(process.pid);
    names.insert(thread->name);
    if (!process.rank.empty()) ranks.insert(std::strtoull(process.rank.c_str(), nullptr, 10));
  }
  const Thread& first = *group.threads.front();
  std::string text = count_of(group.threads.size(), first.main ? "main thread" : "thread");
  if (!first.main && group.threads.size() == 1) text = fmt::format("thread {}", first.tid);
  if (!ranks.empty()) text = fmt::format("rank {}: {}", list_numbers(ranks), text);
  return fmt::format("{} ({}; pid {}): {}{}", text, fmt::join(names, ", "), list_numbers(pids),
                     group.state, group.holds_gil ? ", holding the GIL" : "");
}

}  // namespace

void write_dump_text(std::ostream& out, const Selection& selection, const TextStyle& style) {
  constexpr size_t kIndent = 4;
  const Profile& profile = selection.profile();
  write_wrapped(
      out,
      fmt::format("{}: {}, {}; innermost frame last", command_line(profile.session().command),
                  count_of(profile.processes.size(), "process"),
                  count_of(profile.threads.size(), "thread")),
      style);
  for (const Group& group : group_threads(selection)) {
    out << '\n';
    write_wrapped(out, describe(profile, group), style, 2);
    for (const uint32_t frame : group.frames) {
      const std::string label = printable(brief_label(profile, frame));
      out << std::string(kIndent, ' ')
          << paint_name(
                 style.width > kIndent ? shorten_middle(label, style.width - kIndent) : label,
                 profile.function_of(frame).is_users, style)
          << '\n';
    }
  }
}

void write_dump_json(std::ostream& out, const Selection& selection) {
  const Profile& profile = selection.profile();
  Json groups = Json::array();
  for (const Group& group : group_threads(selection)) {
    Json threads = Json::array();
    for (const Thread* thread : group.threads) {
      const recording::Process& process = profile.processes[thread->process];
      threads.push_back({{"pid", process.pid},
                         {"tid", thread->tid},
                         {"thread", thread->name},
                         {"main", thread->main},
                         {"rank", process.rank}});
    }
    Json stack = Json::array();
    for (const uint32_t frame : group.frames) stack.push_back(frame_label(profile, frame));
    groups.push_back({{"state", group.state},
                      {"holds_gil", group.holds_gil},
                      {"threads", threads},
                      {"stack", stack}});
  }
  const Json dump = {{"command", profile.session().command},
                     {"warnings", list_warnings(selection)},
                     {"groups", groups}};
  out << json_text(dump, 2) << '\n';
}

}  // namespace sprof::report
