// Nothing here is noexcept: with a team of one, exceptions and cancellation unwind through it.
#include "sampler/agent/openmp.h"

#include <alloca.h>

#include <algorithm>
#include <cstdarg>
#include <optional>
#include <utility>

#include "sampler/agent/calls_x86_64.h"
#include "sampler/agent/regions.h"
#include "sampler/agent/system.h"
#include "sampler/agent/threads.h"

namespace sprof::agent {
namespace {

constexpr size_t kWrapperCount = 24;
constinit std::array<std::atomic<uint64_t>, kWrapperCount> g_gnu_entries{};
constinit std::array<std::atomic<uint64_t>, kWrapperCount> g_llvm_entries{};
constinit std::array<std::atomic<uint64_t>, kWrapperCount> g_wait_entries{};
constinit std::array<std::atomic<uint64_t>, kStartStubCount> g_start_entries{};
constinit std::array<std::atomic<uint64_t>, kStartStubCount> g_level_entries{};

// A pointer, so that a signal finds a share whole or not at all.
SPROF_THREAD_LOCAL std::atomic<const Share*> t_share = nullptr;
SPROF_THREAD_LOCAL std::atomic<bool> t_waits = false;

const ThreadIdentity* own_identity() {
  const ThreadSampler* sampler = own_sampler();
  return sampler != nullptr ? &sampler->identity() : nullptr;
}

template <typename Signature>
Signature* as_function(uint64_t address) {
  return reinterpret_cast<Signature*>(to_pointer<void>(address));
}

template <typename Work>
[[gnu::always_inline]] inline void run_share(const ParallelRegion& region, Work work) {
  if (region.owner == own_identity()) {
    work();
    return t_waits.store(true, std::memory_order_relaxed);
  }
  const Share share{&region, address_of(&share)};
  const Share* const outer = t_share.load(std::memory_order_relaxed);
  t_share.store(&share, std::memory_order_release);
  work();
  t_share.store(outer, std::memory_order_release);
}

template <typename Open>
[[gnu::always_inline]] inline void open_region(uint64_t function, const void* arguments,
                                               size_t argument_count, Open open) {
  ParallelRegion region{function,     arguments, argument_count, own_identity(), own_share(),
                        own_region(), {}};
  store_own_registers(region.registers);
  open(region);
  t_waits.store(false, std::memory_order_relaxed);
}

// GOMP_parallel and its kin take a function, its one argument, and at most six integers more.
// Passing on more than the caller gave does no harm.
using GnuEntry = void(void (*)(const ParallelRegion*), const ParallelRegion*, long, long, long,
                      long, long, long);

void run_gnu_share(const ParallelRegion* region) {
  run_share(*region, [&] { as_function<void(const void*)>(region->function)(region->arguments); });
}

template <size_t kIndex>
void open_gnu_region(uint64_t function, const void* data, long a, long b, long c, long d, long e,
                     long f) {
  open_region(function, data, 1, [&](const ParallelRegion& region) {
    as_function<GnuEntry>(g_gnu_entries[kIndex])(run_gnu_share, &region, a, b, c, d, e, f);
  });
}

// __kmpc_fork_call passes any number of words on to its function, after two of its own.
using LlvmEntry = void(void*, int32_t, void (*)(void*, void*, const ParallelRegion*), ...);

void run_llvm_share(void* global_id, void* bound_id, const ParallelRegion* region) {
  run_share(*region, [&] {
    sprof_call_with(region->function, global_id, bound_id, region->arguments,
                    region->argument_count);
  });
}

template <size_t kIndex>
void open_llvm_region(void* location, int32_t count, uint64_t function, ...) {
  const size_t padded = padded_argument_count(static_cast<size_t>(std::max(count, 0)));
  auto* const words = static_cast<void**>(alloca(padded * sizeof(void*)));
  va_list rest;
  va_start(rest, function);
  for (size_t i = 0; i < padded; ++i) {
    words[i] = std::cmp_less(i, count) ? va_arg(rest, void*) : nullptr;
  }
  va_end(rest);
  open_region(function, words, padded, [&](const ParallelRegion& region) {
    as_function<LlvmEntry>(g_llvm_entries[kIndex])(location, 1, run_llvm_share, &region);
  });
}

template <size_t kIndex>
void wait_for_gnu_team() {
  t_waits.store(true, std::memory_order_relaxed);
  as_function<void()>(g_wait_entries[kIndex])();
  t_waits.store(false, std::memory_order_relaxed);
}

// Nothing if they are all taken by others.
std::optional<size_t> index_of(std::span<std::atomic<uint64_t>> entries, uint64_t entry) {
  for (size_t index = 0; index < entries.size(); ++index) {
    if (entries[index] == 0) entries[index] = entry;
    if (entries[index] == entry) return index;
  }
  return std::nullopt;
}

template <size_t... kIndexes>
uint64_t choose_wrapper(uint64_t entry, OpenMpCall call, std::index_sequence<kIndexes...> /*all*/) {
  const auto choose = [&](auto& entries, const auto& wrappers) {
    const auto index = index_of(entries, entry);
    return index ? reinterpret_cast<uint64_t>(wrappers[*index]) : 0;
  };
  switch (call) {
    case OpenMpCall::kGnuRegion:
      return choose(g_gnu_entries, std::array{&open_gnu_region<kIndexes>...});
    case OpenMpCall::kLlvmRegion:
      return choose(g_llvm_entries, std::array{&open_llvm_region<kIndexes>...});
    case OpenMpCall::kGnuWait:
      return choose(g_wait_entries, std::array{&wait_for_gnu_team<kIndexes>...});
    default:
      return 0;
  }
}

}  // namespace

// GCC before 4.9 opens regions this way, and so does the MKL in older PyTorch wheels. The caller
// runs its own share, and then GOMP_parallel_end. A thread has one open region at each level, so
// the level tells which room is free, whether or not we saw the last region close.
extern "C" void sprof_start_region(uint64_t function, const void* data, long thread_count,
                                   size_t index, const Registers& caller) {
  const auto start = as_function<void(uint64_t, const void*, long)>(g_start_entries[index]);
  const auto level = static_cast<size_t>(as_function<int()>(g_level_entries[index])());
  static_assert(std::tuple_size_v<StartedRegions> == kStartStubCount);
  StartedRegions* const regions = own_started_regions();
  if (regions == nullptr || level >= (*regions)[index].size()) {
    return start(function, data, thread_count);
  }
  ParallelRegion& region = (*regions)[index][level];
  region = {function, data, 1, own_identity(), own_share(), own_region(), caller};
  start(reinterpret_cast<uint64_t>(run_gnu_share), &region, thread_count);
}

Share own_share() noexcept {
  const Share* share = t_share.load(std::memory_order_acquire);
  // A worker that called pthread_exit has left its share without saying so.
  return share != nullptr && share->entry_address == address_of(share) ? *share : Share{};
}

bool waits_for_team() noexcept { return t_waits.load(std::memory_order_relaxed); }

void forget_share() noexcept { t_share.store(nullptr); }

uint64_t wrapper_for(uint64_t entry, OpenMpCall call, uint64_t get_level) noexcept {
  if (call != OpenMpCall::kGnuStart) {
    return choose_wrapper(entry, call, std::make_index_sequence<kWrapperCount>());
  }
  const auto index = get_level != 0 ? index_of(g_start_entries, entry) : std::nullopt;
  if (!index) return 0;
  g_level_entries[*index] = get_level;
  return sprof_start_stubs[*index];
}

}  // namespace sprof::agent
