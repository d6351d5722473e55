#include "sampler/agent/pools/openmp.h"

#include <alloca.h>

#include <algorithm>
#include <cstdarg>
#include <utility>

#include "sampler/agent/interpose/threads.h"

namespace sprof::agent {
namespace {

constexpr size_t kWrapperCount = 24;
constinit std::array<std::atomic<uint64_t>, kWrapperCount> g_gnu_entries{};
constinit std::array<std::atomic<uint64_t>, kWrapperCount> g_llvm_entries{};
constinit std::array<std::atomic<uint64_t>, kWrapperCount> g_wait_entries{};
constinit std::array<std::atomic<uint64_t>, kStartStubCount> g_start_entries{};
constinit std::array<std::atomic<uint64_t>, kStartStubCount> g_level_entries{};

template <typename Work>
[[gnu::always_inline]] inline void run_in_team(const TeamWork& team_work, Work work) {
  if (run_share(team_work, work)) t_waits_for_team.store(true, std::memory_order_relaxed);
}

template <typename Open>
[[gnu::always_inline]] inline void open_team(uint64_t function, const void* arguments,
                                             size_t argument_count, Open open) {
  open_team_work(function, arguments, argument_count, open);
  t_waits_for_team.store(false, std::memory_order_relaxed);
}

// GOMP_parallel and its kin take a function, its one argument, and at most six integers more.
// Passing on more than the caller gave does no harm.
using GnuEntry = void(void (*)(const TeamWork*), const TeamWork*, long, long, long, long, long,
                      long);

void run_gnu_share(const TeamWork* team_work) {
  run_in_team(*team_work,
              [&] { as_function<void(const void*)>(team_work->function)(team_work->arguments); });
}

template <size_t kIndex>
void open_gnu_team(uint64_t function, const void* data, long a, long b, long c, long d, long e,
                   long f) {
  open_team(function, data, 1, [&](const TeamWork& team_work) {
    as_function<GnuEntry>(g_gnu_entries[kIndex])(run_gnu_share, &team_work, a, b, c, d, e, f);
  });
}

// __kmpc_fork_call passes any number of words on to its function, after two of its own.
using LlvmEntry = void(void*, int32_t, void (*)(void*, void*, const TeamWork*), ...);

void run_llvm_share(void* global_id, void* bound_id, const TeamWork* team_work) {
  run_in_team(*team_work, [&] {
    sprof_call_with(team_work->function, global_id, bound_id, team_work->arguments,
                    team_work->argument_count);
  });
}

template <size_t kIndex>
void open_llvm_team(void* location, int32_t count, uint64_t function, ...) {
  const size_t padded = padded_argument_count(static_cast<size_t>(std::max(count, 0)));
  auto* const words = static_cast<void**>(alloca(padded * sizeof(void*)));
  va_list rest;
  va_start(rest, function);
  for (size_t i = 0; i < padded; ++i) {
    words[i] = std::cmp_less(i, count) ? va_arg(rest, void*) : nullptr;
  }
  va_end(rest);
  open_team(function, words, padded, [&](const TeamWork& team_work) {
    as_function<LlvmEntry>(g_llvm_entries[kIndex])(location, 1, run_llvm_share, &team_work);
  });
}

template <size_t kIndex>
void wait_for_gnu_team() {
  t_waits_for_team.store(true, std::memory_order_relaxed);
  as_function<void()>(g_wait_entries[kIndex])();
  t_waits_for_team.store(false, std::memory_order_relaxed);
}

template <size_t... kIndexes>
uint64_t choose_wrapper(uint64_t entry, ParallelCall call,
                        std::index_sequence<kIndexes...> /*all*/) {
  switch (call) {
    case ParallelCall::kGnuTeam:
      return claim_wrapper(g_gnu_entries, entry, std::array{&open_gnu_team<kIndexes>...});
    case ParallelCall::kLlvmTeam:
      return claim_wrapper(g_llvm_entries, entry, std::array{&open_llvm_team<kIndexes>...});
    case ParallelCall::kGnuWait:
      return claim_wrapper(g_wait_entries, entry, std::array{&wait_for_gnu_team<kIndexes>...});
    default:
      return 0;
  }
}

}  // namespace

// GCC before 4.9 starts teams this way, and so does the MKL in older PyTorch wheels. The caller
// runs its own share, and then GOMP_parallel_end. A thread has one open team at each level, so
// the level tells which room is free, whether or not we saw the last team finish.
extern "C" void sprof_start_team(uint64_t function, const void* data, long thread_count,
                                 size_t index, const Registers& caller) {
  const auto start = as_function<void(uint64_t, const void*, long)>(g_start_entries[index]);
  const auto level = static_cast<size_t>(as_function<int()>(g_level_entries[index])());
  static_assert(std::tuple_size_v<StartedTeams> == kStartStubCount);
  StartedTeams* const started = own_started_teams();
  if (started == nullptr || level >= (*started)[index].size()) {
    return start(function, data, thread_count);
  }
  TeamWork& team_work = (*started)[index][level];
  team_work = {function, data, 1, own_identity(), own_share(), own_region(), caller};
  start(reinterpret_cast<uint64_t>(run_gnu_share), &team_work, thread_count);
}

uint64_t openmp_wrapper_for(uint64_t entry, ParallelCall call, uint64_t get_level) noexcept {
  if (call != ParallelCall::kGnuStart) {
    return choose_wrapper(entry, call, std::make_index_sequence<kWrapperCount>());
  }
  const auto index = get_level != 0 ? claim_index(g_start_entries, entry) : std::nullopt;
  if (!index) return 0;
  g_level_entries[*index] = get_level;
  return sprof_start_stubs[*index];
}

}  // namespace sprof::agent
