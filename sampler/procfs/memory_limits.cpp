#include "sampler/procfs/memory_limits.h"

#include <utility>

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "sampler/procfs/cgroups.h"

namespace sprof::sampler {
namespace {

using Killer = recording::MemoryState::Killer;
using Limit = recording::MemoryState::Limit;

constexpr uint64_t kFreshNs = 40 * kNsPerMs;
// A large process takes seconds to die.
constexpr uint64_t kLongestDeathNs = 10 * kNsPerSecond;

// Versions 2 and 1 of cgroups name most files differently.
std::string read_either(const std::string& folder, const char* name, const char* old_name) {
  std::optional<std::string> text = read_file(folder + name);
  return text ? *text : read_file(folder + old_name).value_or("");
}

// Zero for "max".
uint64_t limit_of(const std::string& folder) {
  return leading_number(read_either(folder, "/memory.max", "/memory.limit_in_bytes"));
}

MemoryRoom room_of(const std::string& folder) {
  const uint64_t limit = limit_of(folder);
  const uint64_t used =
      leading_number(read_either(folder, "/memory.current", "/memory.usage_in_bytes"));
  const std::string kinds = read_file(folder + "/memory.stat").value_or("");
  const auto bytes_of_kind = [&](const std::string& kind) {
    return std::max(value_after(kinds, kind), value_after(kinds, "total_" + kind));
  };
  const uint64_t needed =
      used - std::min(used, bytes_of_kind("active_file") + bytes_of_kind("inactive_file"));
  return {Limit::kCgroup, limit, limit - std::min(limit, needed)};
}

MemoryRoom room_of_machine() {
  const std::string sizes = read_file("/proc/meminfo").value_or("");
  return {Limit::kMachine, value_after(sizes, "MemTotal:") * kKiB,
          value_after(sizes, "MemAvailable:") * kKiB};
}

}  // namespace

MemoryLimits::MemoryLimits(std::string_view listing) {
  const uint64_t machine_bytes = room_of_machine().limit_bytes;
  bool has_count = false;
  for (const std::string& folder : find_cgroups(listing, "memory")) {
    if (const uint64_t limit = limit_of(folder); limit != 0 && limit < machine_bytes)
      limited_.push_back(folder);
    for (const char* name : {"/memory.events", "/memory.oom_control"}) {
      if (has_count || !contains(read_file(folder + name).value_or(""), "oom_kill ")) continue;
      has_count = true;
      kills_path_ = folder + name;
    }
  }
  count_kills();
  unclaimed_kills_ = 0;
}

MemoryRoom MemoryLimits::room() {
  const uint64_t now_ns = monotonic_ns();
  if (now_ns < read_ns_ + kFreshNs) return room_;
  // Often enough to tell an earlier kill from one that is yet to come.
  if (now_ns / kNsPerSecond != read_ns_ / kNsPerSecond) count_kills();
  read_ns_ = now_ns;
  room_ = room_of_machine();
  for (const std::string& folder : limited_) {
    if (const MemoryRoom own = room_of(folder); own.limit_bytes != 0) room_.tighten(own);
  }
  return room_;
}

void MemoryLimits::count_kills() {
  const uint64_t now_ns = monotonic_ns();
  if (now_ns > killed_ns_ + kLongestDeathNs) unclaimed_kills_ = 0;
  const uint64_t kills = value_after(read_file(kills_path_).value_or(""), "oom_kill");
  if (kills <= kills_) return;
  unclaimed_kills_ += kills - std::exchange(kills_, kills);
  killed_ns_ = now_ns;
}

Killer MemoryLimits::claim_kill(bool was_sigkill) {
  const bool is_machines = kills_path_.starts_with("/proc");
  if (is_machines && !was_sigkill) return Killer::kNone;
  count_kills();
  if (unclaimed_kills_ == 0) return Killer::kNone;
  --unclaimed_kills_;
  return is_machines ? Killer::kMachine : Killer::kCgroup;
}

}  // namespace sprof::sampler
