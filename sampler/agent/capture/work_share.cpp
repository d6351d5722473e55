#include "sampler/agent/capture/work_share.h"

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

void set_own_task(const TaskOrigin* task, uint64_t entry_address) noexcept {
  if (task != nullptr) t_task_entry_address.store(entry_address, std::memory_order_relaxed);
  t_task.store(task, std::memory_order_release);
}

void forget_share() noexcept {
  t_share.store(nullptr);
  t_task.store(nullptr);
}

}  // namespace sprof::agent
