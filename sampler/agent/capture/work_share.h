// Whose work a thread of a pool is doing.
#pragma once

#include <array>

#include "base/registers.h"
#include "sampler/agent/core/regions.h"
#include "sampler/agent/core/system.h"

namespace sprof::agent {

struct ThreadIdentity;
struct TeamWork;

// Where a task was queued. That thread does not stand still for it, and may even have ended.
struct TaskOrigin {
  uint64_t pthread = 0;
  uint64_t python_frames_hash = 0;
};

// A worker's part in a team's work, or else its task.
struct Share {
  const TeamWork* team_work = nullptr;
  uint64_t entry_address = 0;  // On the worker's stack. The frames of the share lie below.
  const TaskOrigin* task = nullptr;
};

// Team work cannot end while a worker is inside its share. Until then this stands still, and so
// does the owner's stack from the frame that opened it to the root.
struct TeamWork {
  uint64_t function;
  const void* arguments;
  size_t argument_count;
  const ThreadIdentity* owner;
  Share owners_share;  // If the owner is itself a worker.
  RegionId region;
  Registers registers;  // The owner's, in that frame.
};

// A pointer, so that a signal finds a share whole or not at all.
inline SPROF_THREAD_LOCAL std::atomic<const Share*> t_share = nullptr;

// These are about the calling thread, and are async-signal-safe.
[[nodiscard]] Share own_share() noexcept;

// Notes the task that the calling thread runs, in frames below `entry_address`; null for none.
void set_own_task(const TaskOrigin* task, uint64_t entry_address) noexcept;
// For a forked child, where the owner does not exist.
void forget_share() noexcept;

// Room for a thread's team work whose opening call has returned, by runtime and level of nesting.
using StartedTeams = std::array<std::array<TeamWork, 2>, 4>;

// Whether the calling thread has done its part of a team's work, or of a construct in it, and waits
// for the others.
inline SPROF_THREAD_LOCAL std::atomic<bool> t_waits_for_team = false;

}  // namespace sprof::agent
