// Nothing here is noexcept: with a team of one, exceptions and cancellation unwind through it.
#include "sampler/agent/openmp.h"

#include <alloca.h>

#include <algorithm>
#include <cstdarg>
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

// A pointer, so that a signal finds a share whole or not at all.
SPROF_THREAD_LOCAL std::atomic<const Share*> t_share = nullptr;
SPROF_THREAD_LOCAL std::atomic<bool> t_closing = false;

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
    return t_closing.store(true, std::memory_order_relaxed);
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
  t_closing.store(false, std::memory_order_relaxed);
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

template <size_t... kIndexes>
uint64_t wrapper_at(size_t index, OpenMpAbi abi, std::index_sequence<kIndexes...> /*all*/) {
  constexpr std::array kGnu = {&open_gnu_region<kIndexes>...};
  constexpr std::array kLlvm = {&open_llvm_region<kIndexes>...};
  return abi == OpenMpAbi::kGnu ? reinterpret_cast<uint64_t>(kGnu[index])
                                : reinterpret_cast<uint64_t>(kLlvm[index]);
}

}  // namespace

Share own_share() noexcept {
  const Share* share = t_share.load(std::memory_order_acquire);
  // A worker that called pthread_exit has left its share without saying so.
  return share != nullptr && share->entry_address == address_of(share) ? *share : Share{};
}

bool is_closing_region() noexcept { return t_closing.load(std::memory_order_relaxed); }

void forget_share() noexcept { t_share.store(nullptr); }

uint64_t wrapper_for(uint64_t entry, OpenMpAbi abi) noexcept {
  auto& entries = abi == OpenMpAbi::kGnu ? g_gnu_entries : g_llvm_entries;
  for (size_t index = 0; index < entries.size(); ++index) {
    if (entries[index] == 0) entries[index] = entry;
    if (entries[index] == entry) {
      return wrapper_at(index, abi, std::make_index_sequence<kWrapperCount>());
    }
  }
  return 0;
}

}  // namespace sprof::agent
