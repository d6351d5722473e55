#include "sampler/procfs/proc_files.h"

#include <dirent.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <memory>

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "sampler/protocol/messages.h"

namespace sprof::sampler {
namespace {

std::vector<int> list_numbers(const std::string& directory) {
  std::vector<int> numbers;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(::opendir(directory.c_str()), ::closedir);
  while (const dirent* entry = listing ? ::readdir(listing.get()) : nullptr) {
    if (const auto number = static_cast<int>(leading_number(entry->d_name))) {
      numbers.push_back(number);
    }
  }
  return numbers;
}

std::string read_stat(int pid) { return read_file(proc_path(pid, "stat")).value_or(""); }

uint64_t ticks_to_ns(uint64_t ticks) {
  return ticks * (kNsPerSecond / static_cast<uint64_t>(::sysconf(_SC_CLK_TCK)));
}

}  // namespace

std::string_view stat_field(std::string_view stat, StatField field) {
  stat.remove_prefix(stat.rfind(')') + 1);  // The name may hold anything.
  for (int i = static_cast<int>(StatField::kState); i < static_cast<int>(field); ++i)
    take_word(stat);
  return take_word(stat);
}

uint64_t stat_number(std::string_view stat, StatField field) {
  return leading_number(stat_field(stat, field));
}

uint64_t start_time_ns(std::string_view stat, clockid_t clock) {
  return ticks_to_ns(stat_number(stat, StatField::kStartTime) + 1) + read_clock_ns(clock) -
         read_clock_ns(CLOCK_BOOTTIME);
}

bool proc_shows_our_pids() {
  static const bool ours = read_link("/proc/self") == std::to_string(::getpid());
  return ours;
}

std::string proc_path(int pid, std::string_view file) {
  return "/proc/" + std::to_string(proc_shows_our_pids() ? pid : 0) + "/" + std::string(file);
}

std::optional<TaskStatus> parse_status(int tid, std::string_view lines) {
  TaskStatus status;
  status.inner_tid = tid;
  while (!lines.empty()) {
    std::string_view line = take_until(lines, '\n');
    const std::string_view key = take_until(line, ':');
    const std::string_view value = trim(line);
    if (key == "Name") status.name = value;
    if (key == "State" && !value.empty()) status.state = value.front();
    if (key == "Tgid") status.pid = static_cast<int>(leading_number(value));
    if (key == "PPid") status.parent_pid = static_cast<int>(leading_number(value));
    if (key == "TracerPid") status.tracer_pid = static_cast<int>(leading_number(value));
    if (key == "Uid") status.uid = static_cast<uint32_t>(leading_number(value));
    if (key == "NSpid") {
      status.inner_tid = static_cast<int>(leading_number(value.substr(value.rfind('\t') + 1)));
      break;
    }
  }
  // A task that is reaped during the read has zeros for ids. To a system call, 0 is the caller.
  if (status.pid == 0 || status.inner_tid == 0) return std::nullopt;
  return status;
}

std::optional<TaskStatus> read_status(int tid) {
  return parse_status(tid, read_file(proc_path(tid, "status")).value_or(""));
}

StopState read_stop_state(int pid) {
  const std::string stat = read_stat(pid);
  return {static_cast<int>(stat_number(stat, StatField::kGroup)),
          stat_field(stat, StatField::kState) == "T",
          static_cast<int>(stat_number(stat, StatField::kExitCode)),
          (stat_number(stat, StatField::kIgnoredSignals) >> (SIGTTIN - 1) & 1) != 0};
}

std::optional<int> read_fatal_signal(int pid) {
  const std::string stat = read_stat(pid);
  if (stat_field(stat, StatField::kState) != "Z") return std::nullopt;
  return WTERMSIG(static_cast<int>(stat_number(stat, StatField::kExitCode)));
}

std::vector<MapsEntry> read_maps(int pid) {
  std::vector<MapsEntry> entries;
  const std::string text = read_file(proc_path(pid, "maps")).value_or("");
  for (std::string_view lines = text; !lines.empty();) {
    std::string_view line = take_until(lines, '\n');
    MapsEntry& entry = entries.emplace_back();
    entry.start = leading_number(take_until(line, '-'), 16);
    entry.end = leading_number(take_word(line), 16);
    entry.executable = contains(take_word(line), "x");
    entry.offset = leading_number(take_word(line), 16);
    take_word(line);
    take_word(line);
    entry.path = trim(line);
  }
  return entries;
}

std::vector<std::string> read_command(int pid) {
  return split_arguments(read_file(proc_path(pid, "cmdline"), kPageSize).value_or(""));
}

std::vector<std::string> read_environment(int pid) {
  return split_arguments(read_file(proc_path(pid, "environ")).value_or(""));
}

std::string read_rank(int pid) {
  const std::vector<std::string> environment = read_environment(pid);
  for (const char* name : agent::kRankVariables) {
    for (std::string_view value : environment) {
      if (take_until(value, '=') == name && !value.empty()) return std::string(value);
    }
  }
  return {};
}

std::vector<int> list_threads(int pid) { return list_numbers(proc_path(pid, "task")); }

std::vector<int> list_processes() { return list_numbers("/proc"); }

std::vector<int> list_children(int pid) {
  const std::string text =
      read_file(proc_path(pid, "task/" + std::to_string(pid) + "/children")).value_or("");
  std::vector<int> children;
  for (std::string_view rest = text; const uint64_t child = leading_number(take_word(rest));) {
    children.push_back(static_cast<int>(child));
  }
  return children;
}

std::optional<uint64_t> process_cpu_ns(int pid) {
  // What clock_getcpuclockid computes, without its extra system call.
  const auto clock = static_cast<clockid_t>(~static_cast<unsigned>(pid) << 3 | 2);
  timespec time{};
  return ::clock_gettime(clock, &time) == 0 ? std::optional(to_ns(time)) : std::nullopt;
}

uint64_t reaped_cpu_ns(int pid) {
  const std::string stat = read_stat(pid);
  return ticks_to_ns(stat_number(stat, StatField::kChildUserTime) +
                     stat_number(stat, StatField::kChildSystemTime));
}

uint64_t stolen_ns() {
  constexpr int kFieldsBeforeSteal = 8;
  const std::string text = read_file("/proc/stat", 256).value_or("");
  std::string_view fields = text;
  for (int i = 0; i < kFieldsBeforeSteal; ++i) take_word(fields);
  return ticks_to_ns(leading_number(take_word(fields)));
}

int last_pid() {
  const std::string text = read_file("/proc/loadavg").value_or("");
  return static_cast<int>(leading_number(std::string_view(text).substr(text.rfind(' ') + 1)));
}

std::vector<std::string> split_arguments(std::string_view text) {
  std::vector<std::string> arguments;
  while (!text.empty()) arguments.emplace_back(take_until(text, '\0'));
  return arguments;
}

}  // namespace sprof::sampler
