// Parsers for what /proc says of other processes. Each gives nothing once the process is gone.
#pragma once

#include <cstdint>
#include <ctime>
#include <optional>
#include <string>
#include <vector>

namespace sprof::sampler {

struct TaskStatus {
  std::string name;
  char state = '?';
  int pid = 0;  // Of the process that the task belongs to.
  int parent_pid = 0;
  int tracer_pid = 0;
  uint32_t uid = 0;
  int inner_tid = 0;  // As the task's own pid namespace numbers it.
};

struct StopState {
  int group = 0;
  bool is_stopped = false;
  int stop_signal = 0;  // Zero before Linux 5.17, and once its parent has heard of the stop.
  bool ignores_terminal_stop = false;
};

struct MapsEntry {
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t offset = 0;
  bool executable = false;
  std::string path;
};

// By their numbers in proc(5).
enum class StatField : uint8_t {
  kState = 3,
  kGroup = 5,
  kChildUserTime = 16,
  kChildSystemTime = 17,
  kStartTime = 22,
  kIgnoredSignals = 33,
  kCore = 39,
  kExitCode = 52
};

// Of the text of a task's `stat` file. Empty or zero if it has no such field.
[[nodiscard]] std::string_view stat_field(std::string_view stat, StatField field);
[[nodiscard]] uint64_t stat_number(std::string_view stat, StatField field);
// When the task started, on `clock`, rounded up to 10 ms.
[[nodiscard]] uint64_t start_time_ns(std::string_view stat, clockid_t clock);
// Of the lines of its `status` file. None if the task has gone.
[[nodiscard]] std::optional<TaskStatus> parse_status(int tid, std::string_view lines);

// False if /proc belongs to another pid namespace, where our numbers name other processes. Every
// process then seems gone.
[[nodiscard]] bool proc_shows_our_pids();

[[nodiscard]] std::string proc_path(int pid, std::string_view file);
[[nodiscard]] std::optional<TaskStatus> read_status(int tid);
[[nodiscard]] StopState read_stop_state(int pid);
// The signal that ended it, while it waits to be reaped. Zero if none did.
[[nodiscard]] std::optional<int> read_fatal_signal(int pid);
[[nodiscard]] std::vector<MapsEntry> read_maps(int pid);
[[nodiscard]] std::vector<std::string> read_command(int pid);
// The one that it started with.
[[nodiscard]] std::vector<std::string> read_environment(int pid);
// Its rank in a distributed job, from that environment.
[[nodiscard]] std::string read_rank(int pid);
[[nodiscard]] std::vector<int> list_threads(int pid);
[[nodiscard]] std::vector<int> list_processes();
// Those of its main thread.
[[nodiscard]] std::vector<int> list_children(int pid);

// The CPU time of all its threads, living or not, without its children's.
[[nodiscard]] std::optional<uint64_t> process_cpu_ns(int pid);

// The CPU time of the descendants that it has waited for, in steps of 10 ms.
[[nodiscard]] uint64_t reaped_cpu_ns(int pid);

// What a hypervisor has taken from all cores, in steps of 10 ms.
[[nodiscard]] uint64_t stolen_ns();

// The pid or tid that was last given out; zero where Linux does not say.
[[nodiscard]] int last_pid();

// Splits a run of NUL-terminated strings.
[[nodiscard]] std::vector<std::string> split_arguments(std::string_view text);

}  // namespace sprof::sampler
