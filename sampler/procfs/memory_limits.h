#pragma once

#include <map>
#include <string>
#include <vector>

#include "recording/memory_state.h"

namespace sprof::sampler {

struct MemoryRoom {
  recording::MemoryState::Limit limit = recording::MemoryState::Limit::kUnknown;
  uint64_t limit_bytes = 0;
  uint64_t room_bytes = 0;  // Cached files count as room, as Linux drops them first.

  void tighten(const MemoryRoom& other) {
    if (limit_bytes == 0 || other.room_bytes < room_bytes) *this = other;
  }
};

// The limits of one cgroup and of the machine, and the count of processes killed for memory there.
class MemoryLimits {
 public:
  // `listing` is the text of a /proc/PID/cgroup.
  explicit MemoryLimits(std::string_view listing);

  // Of the tightest, as read within the last moments.
  [[nodiscard]] MemoryRoom room();
  // For a process that has just died. Each victim that Linux counted explains one death. The
  // machine's count takes in other jobs, so it is believed only of a SIGKILL.
  [[nodiscard]] recording::MemoryState::Killer claim_kill(bool was_sigkill);

 private:
  void count_kills();

  std::vector<std::string> limited_;  // Folders.
  std::string kills_path_ = "/proc/vmstat";
  MemoryRoom room_;
  uint64_t read_ns_ = 0;
  uint64_t kills_ = 0;
  uint64_t unclaimed_kills_ = 0;
  uint64_t killed_ns_ = 0;
};

// By the text of /proc/PID/cgroup. A job's processes mostly have one.
using LimitsByCgroup = std::map<std::string, MemoryLimits>;

}  // namespace sprof::sampler
