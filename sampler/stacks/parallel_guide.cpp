#include "sampler/stacks/parallel_guide.h"

#include <algorithm>
#include <map>
#include <utility>

#include "sampler/stacks/thread_pools.h"

namespace sprof::sampler {
namespace {

// Every worker process of a job loads the same hundreds of libraries.
const OpenMpSymbols& symbols_of(symbolizer::Binary& binary) {
  constexpr size_t kMaxBinaries = 4096;
  static std::map<uint64_t, OpenMpSymbols> by_serial;
  if (by_serial.size() > kMaxBinaries) by_serial.clear();
  return by_serial.try_emplace(binary.serial(), binary).first->second;
}

template <typename List>
void append(List& list, symbolizer::RuntimeAddress address, uint32_t tag) {
  const uint32_t count = list.count.load();
  if (count >= List::kMax) return;
  list.items[count].store(agent::ParallelLinks::item(address.value, tag));
  list.count.store(count + 1);
}

}  // namespace

void ParallelGuide::add_binary(const symbolizer::Mapping& mapping) {
  if (std::exchange(generation_, mapping.generation) != mapping.generation) {
    unread_.clear();
    has_runtime_ = false;
    links_.generation.store(0);
    links_.imports.count.store(0);
    links_.entries.count.store(0);
    links_.openblas_bounds.count.store(0);
  }
  unread_.push_back(mapping);
  has_runtime_ |=
      is_openmp_runtime(mapping.binary->path()) || has_wrapped_pool(mapping.binary->path());
  if (is_openblas(*mapping.binary)) {
    append(links_.openblas_bounds, mapping.start, 0);
    append(links_.openblas_bounds, mapping.end, 0);
  }
}

void ParallelGuide::complete_binaries(uint64_t generation) {
  if (generation != generation_ || !has_runtime_) return;
  for (const symbolizer::Mapping& mapping : std::exchange(unread_, {})) {
    const OpenMpSymbols& symbols = symbols_of(*mapping.binary);
    for (const OpenMpSymbols::Entry& entry : symbols.entries) {
      append(links_.entries, mapping.bias.to_runtime(entry.address),
             static_cast<uint32_t>(entry.call));
    }
    for (const OpenMpSymbols::Import& call : symbols.imports) {
      append(links_.imports, mapping.bias.to_runtime(call.slot), call.ends_read_only ? 1 : 0);
    }
  }
  links_.generation.store(generation);
}

bool ParallelGuide::is_autograd_thread(uint32_t tid) const {
  return autograd_tids_.count(tid) != 0;
}

void ParallelGuide::add_autograd_thread(uint32_t tid) {
  if (!autograd_tids_.insert(tid).second) return;
  for (std::atomic<uint32_t>& slot : links_.autograd_tids) {
    if (slot == 0) return slot.store(tid);
  }
}

void ParallelGuide::end_thread(uint32_t tid) {
  if (autograd_tids_.erase(tid) == 0) return;
  for (std::atomic<uint32_t>& slot : links_.autograd_tids) {
    if (slot == tid) slot.store(0);
  }
}

}  // namespace sprof::sampler
