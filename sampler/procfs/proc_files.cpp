#include "sampler/procfs/proc_files.h"

#include <dirent.h>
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

// Fields have the numbers that proc(5) gives them, from 3 on.
class StatFile {
 public:
  explicit StatFile(int pid) : text_(read_file(proc_path(pid, "stat")).value_or("")) {}

  [[nodiscard]] std::string_view field(int place) const {
    std::string_view fields = std::string_view(text_).substr(text_.rfind(')') + 1);
    for (int i = 3; i < place; ++i) take_word(fields);
    return take_word(fields);
  }
  [[nodiscard]] uint64_t number(int place) const { return leading_number(field(place)); }

 private:
  std::string text_;
};

}  // namespace

bool proc_shows_our_pids() {
  static const bool ours = read_link("/proc/self") == std::to_string(::getpid());
  return ours;
}

std::string proc_path(int pid, std::string_view file) {
  return "/proc/" + std::to_string(proc_shows_our_pids() ? pid : 0) + "/" + std::string(file);
}

std::optional<TaskStatus> read_status(int tid) {
  const auto text = read_file(proc_path(tid, "status"));
  if (!text || text->empty()) return std::nullopt;
  TaskStatus status;
  status.inner_tid = tid;
  for (std::string_view lines = *text; !lines.empty();) {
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
  return status;
}

StopState read_stop_state(int pid) {
  enum : uint8_t { kState = 3, kGroup = 5, kIgnoredSignals = 33, kExitCode = 52 };
  const StatFile stat(pid);
  return {static_cast<int>(stat.number(kGroup)), stat.field(kState) == "T",
          static_cast<int>(stat.number(kExitCode)),
          (stat.number(kIgnoredSignals) >> (SIGTTIN - 1) & 1) != 0};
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
  enum : uint8_t { kChildUserTime = 16, kChildSystemTime = 17 };
  const StatFile stat(pid);
  return (stat.number(kChildUserTime) + stat.number(kChildSystemTime)) * kNsPerSecond /
         static_cast<uint64_t>(::sysconf(_SC_CLK_TCK));
}

uint64_t stolen_ns() {
  constexpr int kFieldsBeforeSteal = 8;
  const std::string text = read_file("/proc/stat", 256).value_or("");
  std::string_view fields = text;
  for (int i = 0; i < kFieldsBeforeSteal; ++i) take_word(fields);
  return leading_number(take_word(fields)) *
         (kNsPerSecond / static_cast<uint64_t>(::sysconf(_SC_CLK_TCK)));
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
