#include "sampler/agent/pools/team_work.h"

#include "sampler/agent/interpose/threads.h"

namespace sprof::agent {

const ThreadIdentity* own_identity() noexcept {
  const ThreadSampler* sampler = own_sampler();
  return sampler != nullptr ? &sampler->identity() : nullptr;
}

std::optional<size_t> claim_index(std::span<std::atomic<uint64_t>> entries,
                                  uint64_t entry) noexcept {
  for (size_t index = 0; index < entries.size(); ++index) {
    if (entries[index] == 0) entries[index] = entry;
    if (entries[index] == entry) return index;
  }
  return std::nullopt;
}

}  // namespace sprof::agent
