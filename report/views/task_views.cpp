// The views that group by who ran.
#include <fmt/core.h>

#include "base/clock.h"
#include "base/units.h"
#include "recording/markers.h"
#include "report/naming/naming.h"
#include "report/views/tally.h"
#include "report/views/views.h"

namespace sprof::report {
namespace {

std::string rank_remark(const recording::Process& process) {
  return process.rank.empty() ? "" : "rank " + process.rank;
}

struct InterpreterTimes {
  uint64_t gil_held_ns = 0;
  uint64_t gil_wait_ns = 0;
  uint64_t collecting_ns = 0;
};

std::vector<std::string> describe(const InterpreterTimes& times) {
  if (times.gil_held_ns + times.gil_wait_ns + times.collecting_ns < 5 * kNsPerMs) return {};
  return {fmt::format("GIL held {:.2f}s, awaited {:.2f}s; GC {:.2f}s",
                      to_seconds(times.gil_held_ns), to_seconds(times.gil_wait_ns),
                      to_seconds(times.collecting_ns))};
}

std::vector<std::string> describe(const ResourceHistory& history) {
  if (history.points().empty()) return {};
  const recording::Resources last = history.last();
  std::string text =
      fmt::format("peak RSS {}, read {}, wrote {}", format_size(history.peak_resident_bytes()),
                  format_size(last.read_bytes), format_size(last.written_bytes));
  if (last.throttled_ns != 0) text += ", throttled " + format_duration(last.throttled_ns);
  return {text};
}

}  // namespace

Table by_thread(const Selection& selection) {
  const Profile& profile = selection.profile();
  const std::vector<bool> awaits_gil = stacks_through(profile, recording::wait::kGil);
  const std::vector<bool> collects = stacks_through(profile, recording::marker::kGarbageCollection);
  std::vector<InterpreterTimes> times(profile.threads.size());
  Tally tally(profile.threads.size());
  selection.for_each([&](std::span<const uint32_t> /*stack*/, const Entry& entry) {
    InterpreterTimes& thread = times[entry.thread];
    thread.gil_held_ns += entry.weights.gil_held_ns;
    if (awaits_gil[entry.stack]) thread.gil_wait_ns += entry.weights.wall_ns;
    if (collects[entry.stack]) thread.collecting_ns += entry.weights.cpu_ns;
    tally.begin_stack(entry.thread, entry.weights);
  });
  Table table{"by-thread",
              "THREAD",
              {"pid", "tid", "thread", "main", "gil_held_s", "gil_wait_s", "gc_s"},
              selection.total()};
  table.self_is_total = true;
  table.rows = tally.rows(selection.metric(), [&](uint32_t key) {
    const Thread& thread = profile.threads[key];
    const recording::Process& process = profile.processes[thread.process];
    return Row{.name = fmt::format("{} (pid {}, {})", thread.name, process.pid,
                                   thread.main ? "main" : fmt::format("tid {}", thread.tid)),
               .values = {process.pid, thread.tid, thread.name, thread.main,
                          to_seconds(times[key].gil_held_ns), to_seconds(times[key].gil_wait_ns),
                          to_seconds(times[key].collecting_ns)},
               .identity = fmt::format("{} ({}{})", thread.name, thread.main ? "main" : "others",
                                       process.rank.empty() ? "" : ", rank " + process.rank),
               .remark = rank_remark(process),
               .below = describe(times[key])};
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
              {"pid", "parent_pid", "command", "python", "rank", "peak_rss_bytes", "read_bytes",
               "written_bytes", "throttled_s"},
              selection.total()};
  table.self_is_total = true;
  table.rows = tally.rows(selection.metric(), [&](uint32_t key) {
    const recording::Process& process = profile.processes[key];
    const ResourceHistory& history = profile.resources[key];
    const std::string command = command_line(process.command);
    return Row{.name = fmt::format("{} (pid {})", command, process.pid),
               .values = {process.pid, process.parent_pid, command, process.python_version,
                          process.rank, history.peak_resident_bytes(), history.last().read_bytes,
                          history.last().written_bytes, to_seconds(history.last().throttled_ns)},
               .identity = brief_command(process.command) +
                           (process.rank.empty() ? "" : " (rank " + process.rank + ")"),
               .label = fmt::format("{} {}", process.pid, command),
               .remark = rank_remark(process),
               .below = describe(history)};
  });
  return table;
}

}  // namespace sprof::report
