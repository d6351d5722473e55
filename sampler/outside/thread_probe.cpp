#include "sampler/outside/thread_probe.h"

#include <fcntl.h>

#include <cerrno>

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "sampler/descriptor_budget.h"
#include "sampler/proc_files.h"

namespace sprof::sampler {
namespace {

using Buffer = std::array<char, 256>;

UniqueFd open_file(const std::string& path) {
  return UniqueFd(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
}

std::string_view read_line(const UniqueFd& file, Buffer& buffer) {
  const ssize_t size = ::pread(file.get(), buffer.data(), buffer.size(), 0);
  return {buffer.data(), size > 0 ? static_cast<size_t>(size) : 0};
}

// Keeps the file open for the next time, unless descriptors are scarce.
std::string_view read_line(UniqueFd& kept, const std::string& directory, const char* name,
                           Buffer& buffer) {
  if (kept) return read_line(kept, buffer);
  UniqueFd file = open_file(directory + name);
  const std::string_view line = file ? read_line(file, buffer) : "";
  kept = keep_if_plentiful(std::move(file));
  return line;
}

}  // namespace

ThreadProbe::ThreadProbe(int pid, int tid)
    : directory_(proc_path(pid, "task/" + std::to_string(tid) + "/")),
      counters_(keep_if_plentiful(open_file(directory_ + "schedstat"))) {}

std::optional<SchedulerCounters> ThreadProbe::counters() const {
  Buffer buffer;
  std::string_view line = read_line(counters_, directory_, "schedstat", buffer);
  if (line.empty()) return std::nullopt;
  return SchedulerCounters{leading_number(take_word(line)), leading_number(take_word(line)),
                           leading_number(take_word(line))};
}

std::optional<uint64_t> ThreadProbe::preemptions() const {
  constexpr std::string_view kKey = "\nnonvoluntary_ctxt_switches:";
  const std::string status = read_file(directory_ + "status").value_or("");
  const size_t at = status.rfind(kKey);
  if (at == std::string::npos) return std::nullopt;
  return leading_number(trim(std::string_view(status).substr(at + kKey.size())));
}

std::optional<BlockedAt> ThreadProbe::blocked_at() {
  errno = 0;
  Buffer buffer;
  std::string_view line = read_line(system_call_, directory_, "syscall", buffer);
  refused_ = line.empty() && (errno == EPERM || errno == EACCES);
  if (line.empty() || line.starts_with("running")) return std::nullopt;
  BlockedAt at;
  if (const std::string_view number = take_word(line); !number.starts_with('-')) {
    at.system_call = static_cast<long>(leading_number(number));
    for (uint64_t& argument : at.arguments) argument = leading_number(take_word(line), 16);
  }
  at.sp = leading_number(take_word(line), 16);
  at.pc = leading_number(take_word(line), 16);
  return at;
}

std::optional<uint64_t> ThreadProbe::started_by_ns() const {
  constexpr int kFieldsBeforeStartTime = 19;
  const std::string text = read_file(directory_ + "stat").value_or("");
  if (text.empty()) return std::nullopt;
  std::string_view fields = std::string_view(text).substr(text.rfind(')') + 1);
  for (int i = 0; i < kFieldsBeforeStartTime; ++i) take_word(fields);
  const uint64_t step_ns = kNsPerSecond / static_cast<uint64_t>(::sysconf(_SC_CLK_TCK));
  const uint64_t since_boot_ns = (leading_number(take_word(fields)) + 1) * step_ns;
  return since_boot_ns + monotonic_ns() - read_clock_ns(CLOCK_BOOTTIME);
}

char ThreadProbe::state() const {
  Buffer buffer;
  const std::string_view line = read_line(open_file(directory_ + "stat"), buffer);
  const size_t name_end = line.rfind(") ");
  return name_end != std::string_view::npos && name_end + 2 < line.size() ? line[name_end + 2]
                                                                          : 'X';
}

}  // namespace sprof::sampler
