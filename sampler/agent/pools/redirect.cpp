#include "sampler/agent/pools/redirect.h"

#include <algorithm>

#include "sampler/agent/core/channel.h"
#include "sampler/agent/core/slots.h"
#include "sampler/agent/core/system.h"
#include "sampler/agent/pools/openmp.h"
#include "sampler/agent/pools/pthreadpool.h"
#include "sampler/agent/pools/task_pool.h"

namespace sprof::agent {
namespace {

// A lazily bound slot gets its function only at its first call, so all are looked at again.
constexpr uint32_t kSamplesPerLook = 8;

constinit uint32_t g_samples = 0;
constinit uint32_t g_imports_seen = 0;

uint64_t wrapper_if_entry(const ParallelLinks& links, uint64_t function) {
  const size_t count = std::min<size_t>(links.entries.count, links.entries.items.size());
  for (size_t i = 0; i < count; ++i) {
    const uint64_t entry = links.entries.items[i];
    if (ParallelLinks::address_in(entry) != function) continue;
    const ParallelCall call{ParallelLinks::tag_in(entry)};
    if (call == ParallelCall::kPoolLoop) return pthreadpool_wrapper_for(function);
    if (call == ParallelCall::kPoolTask) return task_pool_wrapper_for(function);
    const uint64_t next = i + 1 < count ? links.entries.items[i + 1].load() : 0;
    const bool has_level = ParallelCall{ParallelLinks::tag_in(next)} == ParallelCall::kLevel;
    return openmp_wrapper_for(function, call, has_level ? ParallelLinks::address_in(next) : 0);
  }
  return 0;
}

}  // namespace

void redirect_parallel_calls(Memory& memory, uint64_t generation) noexcept {
  const ParallelLinks& links = g_channel.control().parallel;
  constexpr size_t kMax = decltype(links.imports)::kMax;
  if (links.generation != generation) return;
  const uint32_t count = std::min<uint32_t>(links.imports.count, kMax);
  if (count == 0 || (count == g_imports_seen && ++g_samples % kSamplesPerLook != 0)) return;
  g_imports_seen = count;

  // Static, as the handler may be on a small stack of the job's.
  constinit static std::array<uint64_t, kMax> imports{};
  constinit static std::array<MemoryRange, kMax> slots{};
  constinit static std::array<uint64_t, kMax> functions{};
  for (size_t i = 0; i < count; ++i) {
    imports[i] = links.imports.items[i];
    slots[i] = {ParallelLinks::address_in(imports[i]), sizeof(uint64_t)};
  }
  memory.gather_or_zero({slots.data(), count}, functions.data());
  for (size_t i = 0; i < count; ++i) {
    if (const uint64_t wrapper = functions[i] != 0 ? wrapper_if_entry(links, functions[i]) : 0) {
      replace_in_slot(slots[i].address, ParallelLinks::tag_in(imports[i]) != 0, functions[i],
                      wrapper);
    }
  }
}

}  // namespace sprof::agent
