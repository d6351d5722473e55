#include "sampler/agent/pools/pthreadpool.h"

#include <utility>

#include "sampler/agent/pools/team_work.h"

namespace sprof::agent {
namespace {

constexpr size_t kWrapperCount = 48;
constinit std::array<std::atomic<uint64_t>, kWrapperCount> g_entries{};

// The widest loop, of six tiled dimensions, takes nine integers after its task and its context,
// and gives the task eight. Passing on more than the caller gave does no harm.
using Task = void(const void*, long, long, long, long, long, long, long, long, long);
using Entry = void(void*, uint64_t, const void*, long, long, long, long, long, long, long, long,
                   long, long, long);

void run_item(const TeamWork* team_work, long a, long b, long c, long d, long e, long f, long g,
              long h, long i) {
  run_share(*team_work, [&] {
    as_function<Task>(team_work->function)(team_work->arguments, a, b, c, d, e, f, g, h, i);
  });
}

template <size_t kIndex>
void open_loop(void* pool, uint64_t task, const void* context, long a, long b, long c, long d,
               long e, long f, long g, long h, long i, long j, long k) {
  Entry* const entry = as_function<Entry>(g_entries[kIndex]);
  if (pool == nullptr) return entry(pool, task, context, a, b, c, d, e, f, g, h, i, j, k);
  open_team_work(task, context, 1, [&](const TeamWork& team_work) {
    entry(pool, reinterpret_cast<uint64_t>(run_item), &team_work, a, b, c, d, e, f, g, h, i, j, k);
  });
}

template <size_t... kIndexes>
uint64_t choose_wrapper(uint64_t entry, std::index_sequence<kIndexes...> /*all*/) {
  return claim_wrapper(g_entries, entry, std::array{&open_loop<kIndexes>...});
}

}  // namespace

uint64_t pthreadpool_wrapper_for(uint64_t entry) noexcept {
  return choose_wrapper(entry, std::make_index_sequence<kWrapperCount>());
}

}  // namespace sprof::agent
