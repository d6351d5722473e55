// What the wrappers around OpenMP runtimes and thread pools share: whose work a thread is doing.
//
// The wrappers are not noexcept: with a team of one, exceptions and cancellation unwind through.
#pragma once

#include <optional>
#include <span>

#include "sampler/agent/calls_x86_64.h"
#include "sampler/agent/regions.h"
#include "sampler/agent/system.h"

namespace sprof::agent {

struct ThreadIdentity;
struct ParallelRegion;

// Where a task was queued. That thread does not stand still for it, and may even have ended.
struct TaskOrigin {
  uint64_t pthread = 0;
  uint64_t python_frames_hash = 0;
};

// A worker's part in a region, or else its task.
struct Share {
  const ParallelRegion* region = nullptr;
  uint64_t entry_address = 0;  // On the worker's stack. The frames of the share lie below.
  const TaskOrigin* task = nullptr;
};

// A region cannot close while a worker is inside its share. Until then this stands still, and so
// does the owner's stack from the frame that opened it to the root.
struct ParallelRegion {
  uint64_t function;
  const void* arguments;
  size_t argument_count;
  const ThreadIdentity* owner;
  Share owners_share;  // If the owner is itself a worker.
  RegionId named_region;
  Registers registers;  // The owner's, in that frame.
};

// A pointer, so that a signal finds a share whole or not at all.
inline SPROF_THREAD_LOCAL std::atomic<const Share*> t_share = nullptr;

// These are about the calling thread, and are async-signal-safe.
[[nodiscard]] Share own_share() noexcept;
[[nodiscard]] const ThreadIdentity* own_identity() noexcept;

// Notes the task that the calling thread runs, in frames below `entry_address`; null for none.
void set_own_task(const TaskOrigin* task, uint64_t entry_address) noexcept;
// For a forked child, where the owner does not exist.
void forget_share() noexcept;

// Returns whether the calling thread is the region's owner.
template <typename Work>
[[gnu::always_inline]] inline bool run_share(const ParallelRegion& region, Work work) {
  if (region.owner == own_identity()) {
    work();
    return true;
  }
  const Share share{&region, address_of(&share)};
  const Share* const outer = t_share.load(std::memory_order_relaxed);
  t_share.store(&share, std::memory_order_release);
  work();
  t_share.store(outer, std::memory_order_release);
  return false;
}

template <typename Open>
[[gnu::always_inline]] inline void open_region(uint64_t function, const void* arguments,
                                               size_t argument_count, Open open) {
  ParallelRegion region{function,     arguments, argument_count, own_identity(), own_share(),
                        own_region(), {}};
  store_own_registers(region.registers);
  open(region);
}

template <typename Signature>
Signature* as_function(uint64_t address) {
  return reinterpret_cast<Signature*>(to_pointer<void>(address));
}

// Each wrapped function gets a wrapper of its own, which finds it in `entries` by its index.
// Nothing if they are all taken by others.
[[nodiscard]] std::optional<size_t> claim_index(std::span<std::atomic<uint64_t>> entries,
                                                uint64_t entry) noexcept;

// The address of that wrapper, or zero.
template <typename Wrappers>
uint64_t claim_wrapper(std::span<std::atomic<uint64_t>> entries, uint64_t entry,
                       const Wrappers& wrappers) noexcept {
  const auto index = claim_index(entries, entry);
  return index ? reinterpret_cast<uint64_t>(wrappers[*index]) : 0;
}

}  // namespace sprof::agent
