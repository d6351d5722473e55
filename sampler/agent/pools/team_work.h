// What the wrappers around OpenMP runtimes and thread pools have in common.
//
// The wrappers are not noexcept: with a team of one, exceptions and cancellation unwind through.
#pragma once

#include <optional>
#include <span>

#include "sampler/agent/capture/work_share.h"
#include "sampler/agent/pools/calls_x86_64.h"

namespace sprof::agent {

// Of the calling thread; null if it is not sampled. Async-signal-safe.
[[nodiscard]] const ThreadIdentity* own_identity() noexcept;

// Returns whether the calling thread is the work's owner.
template <typename Work>
[[gnu::always_inline]] inline bool run_share(const TeamWork& team_work, Work work) {
  if (team_work.owner == own_identity()) {
    work();
    return true;
  }
  const Share share{&team_work, address_of(&share)};
  const Share* const outer = t_share.load(std::memory_order_relaxed);
  t_share.store(&share, std::memory_order_release);
  work();
  t_share.store(outer, std::memory_order_release);
  return false;
}

template <typename Open>
[[gnu::always_inline]] inline void open_team_work(uint64_t function, const void* arguments,
                                                  size_t argument_count, Open open) {
  TeamWork team_work{function,     arguments, argument_count, own_identity(), own_share(),
                     own_region(), {}};
  store_own_registers(team_work.registers);
  open(team_work);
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
