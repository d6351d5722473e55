#include "sampler/agent/parallel_region.h"

#include "sampler/agent/threads.h"

namespace sprof::agent {
namespace {

// Not on the stack, as a task may leave by an exception that the pool catches.
SPROF_THREAD_LOCAL std::atomic<const TaskOrigin*> t_task = nullptr;
SPROF_THREAD_LOCAL std::atomic<uint64_t> t_task_entry_address = 0;

}  // namespace

Share own_share() noexcept {
  const Share* share = t_share.load(std::memory_order_acquire);
  // A worker that called pthread_exit has left its share without saying so.
  if (share != nullptr && share->entry_address == address_of(share)) return *share;
  const TaskOrigin* task = t_task.load(std::memory_order_acquire);
  return task != nullptr ? Share{nullptr, t_task_entry_address.load(), task} : Share{};
}

const ThreadIdentity* own_identity() noexcept {
  const ThreadSampler* sampler = own_sampler();
  return sampler != nullptr ? &sampler->identity() : nullptr;
}

void set_own_task(const TaskOrigin* task, uint64_t entry_address) noexcept {
  if (task != nullptr) t_task_entry_address.store(entry_address, std::memory_order_relaxed);
  t_task.store(task, std::memory_order_release);
}

void forget_share() noexcept {
  t_share.store(nullptr);
  t_task.store(nullptr);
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
