// The views that group by who ran.
#include <fmt/core.h>

#include "report/naming.h"
#include "report/tally.h"
#include "report/views.h"

namespace sprof::report {
namespace {

std::string rank_remark(const recording::Process& process) {
  return process.rank.empty() ? "" : "rank " + process.rank;
}

}  // namespace

Table by_thread(const Selection& selection) {
  const Profile& profile = selection.profile();
  Tally tally(profile.threads.size());
  selection.for_each([&](std::span<const uint32_t> /*stack*/, const Entry& entry) {
    tally.begin_stack(entry.thread, entry.weights);
  });
  Table table{"by-thread", "THREAD", {"pid", "tid", "thread", "main"}, selection.total()};
  table.self_is_total = true;
  table.rows = tally.rows(selection.metric(), [&](uint32_t key) {
    const Thread& thread = profile.threads[key];
    const recording::Process& process = profile.processes[thread.process];
    return Row{.name = fmt::format("{} (pid {}, {})", thread.name, process.pid,
                                   thread.main ? "main" : fmt::format("tid {}", thread.tid)),
               .values = {process.pid, thread.tid, thread.name, thread.main},
               .remark = rank_remark(process)};
  });
  return table;
}

Table by_process(const Selection& selection) {
  const Profile& profile = selection.profile();
  Tally tally(profile.processes.size());
  selection.for_each([&](std::span<const uint32_t> /*stack*/, const Entry& entry) {
    tally.begin_stack(profile.threads[entry.thread].process, entry.weights);
  });
  Table table{"by-process",
              "PROCESS",
              {"pid", "parent_pid", "command", "python", "rank"},
              selection.total()};
  table.self_is_total = true;
  table.rows = tally.rows(selection.metric(), [&](uint32_t key) {
    const recording::Process& process = profile.processes[key];
    const std::string command = command_line(process.command);
    return Row{
        .name = fmt::format("{} (pid {})", command, process.pid),
        .values = {process.pid, process.parent_pid, command, process.python_version, process.rank},
        .label = fmt::format("{} {}", process.pid, command),
        .remark = rank_remark(process)};
  });
  return table;
}

}  // namespace sprof::report
