#include "sampler/procfs/resource_meter.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "sampler/procfs/cgroups.h"
#include "sampler/procfs/proc_files.h"

namespace sprof::sampler {
namespace {

std::vector<std::string> find_cpu_statistics(int pid) {
  std::vector<std::string> paths;
  for (const std::string& folder :
       find_cgroups(read_file(proc_path(pid, "cgroup")).value_or(""), "cpu")) {
    std::string path = folder + "/cpu.stat";
    if (value_after(read_file(path).value_or(""), "nr_periods") != 0)
      paths.push_back(std::move(path));
  }
  return paths;
}

}  // namespace

std::optional<recording::Resources> ResourceMeter::read() {
  const std::string sizes = read_file(proc_path(pid_, "statm")).value_or("");
  std::string_view fields = sizes;
  if (leading_number(take_word(fields)) == 0) return std::nullopt;
  if (!cpu_statistics_) {
    cpu_statistics_ = find_cpu_statistics(pid_);
    throttled_before_ns_ = throttled_ns();
  }
  const std::string io = read_file(proc_path(pid_, "io")).value_or("");
  recording::Resources resources;
  resources.resident_bytes = leading_number(take_word(fields)) * kPageSize;
  resources.read_bytes = value_after(io, "rchar:");
  resources.written_bytes = value_after(io, "wchar:");
  resources.disk_read_bytes = value_after(io, "read_bytes:");
  resources.disk_written_bytes = value_after(io, "write_bytes:");
  resources.throttled_ns = std::max(throttled_ns(), throttled_before_ns_) - throttled_before_ns_;
  return resources;
}

uint64_t ResourceMeter::throttled_ns() const {
  uint64_t total_ns = 0;
  for (const std::string& path : cpu_statistics_.value_or(std::vector<std::string>())) {
    const std::string text = read_file(path).value_or("");
    // Versions 1 and 2 of cgroups.
    total_ns +=
        value_after(text, "throttled_time") + value_after(text, "throttled_usec") * kNsPerUs;
  }
  return total_ns;
}

}  // namespace sprof::sampler
