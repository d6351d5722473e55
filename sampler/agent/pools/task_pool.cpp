#include "sampler/agent/pools/task_pool.h"

#include <utility>

#include "sampler/agent/core/channel.h"
#include "sampler/agent/interpose/threads.h"
#include "sampler/agent/pools/team_work.h"

namespace sprof::agent {
namespace {

// A std::function<void()> as libstdc++'s ABI fixes it, which the wrapped symbol's name vouches
// for. Copying its bytes and clearing its manager is what moving it does.
struct Function {
  using Storage = std::array<void*, 2>;
  enum class Operation : int { kGetType, kGetPointer, kClone, kDestroy };

  Storage storage;
  bool (*manager)(Storage& target, const Storage& source, Operation operation);
  void (*invoker)(const Storage& storage);
};

// Holds the job's function while the pool has one of ours in its place.
struct Task {
  std::atomic<uint32_t> holders;  // Of copies of ours.
  Function function;
  TaskOrigin origin;
};

constexpr size_t kWrapperCount = 4;
constinit std::array<std::atomic<uint64_t>, kWrapperCount> g_entries{};
// With more than these queued at once, the rest run without an owner.
constinit std::array<Task, 1024> g_tasks{};

Task* take_task() {
  for (Task& task : g_tasks) {
    uint32_t none = 0;
    if (task.holders == 0 && task.holders.compare_exchange_strong(none, 1)) return &task;
  }
  return nullptr;
}

void invoke_task(const Function::Storage& storage) {
  const Task& task = *static_cast<const Task*>(storage[0]);
  set_own_task(&task.origin, address_of(__builtin_frame_address(0)));
  task.function.invoker(task.function.storage);
  set_own_task(nullptr, 0);
}

bool manage_task(Function::Storage& target, const Function::Storage& source,
                 Function::Operation operation) {
  Task& task = *static_cast<Task*>(source[0]);
  Function& function = task.function;
  if (operation == Function::Operation::kClone) {
    task.holders.fetch_add(1);
    target = source;
    return false;
  }
  if (operation != Function::Operation::kDestroy) {
    return function.manager(target, function.storage, operation);
  }
  if (own_share().task == &task.origin) set_own_task(nullptr, 0);  // It has thrown.
  Function last = function;
  return task.holders.fetch_sub(1) == 1 && last.manager(last.storage, last.storage, operation);
}

std::optional<TaskOrigin> find_own_origin() {
  // What a task queues belongs to the line that the task belongs to.
  if (const TaskOrigin* task = own_share().task) return *task;
  ThreadSampler* const sampler = own_sampler();
  if (sampler == nullptr || !g_channel.active()) return std::nullopt;
  const uint64_t mask = change_signal_mask(SIG_SETMASK, ~0ULL);
  const auto origin = sampler->capturer().find_origin(sampler->identity());
  change_signal_mask(SIG_SETMASK, mask);
  return origin;
}

// The caller made `function` for this call, and destroys whatever is left in it afterwards.
template <size_t kIndex>
void queue_task(void* pool, Function* function) {
  const auto origin = function->manager != nullptr ? find_own_origin() : std::nullopt;
  if (Task* const task = origin ? take_task() : nullptr) {
    task->origin = *origin;
    task->function = std::exchange(*function, {{task, nullptr}, manage_task, invoke_task});
  }
  as_function<void(void*, Function*)>(g_entries[kIndex])(pool, function);
}

template <size_t... kIndexes>
uint64_t choose_wrapper(uint64_t entry, std::index_sequence<kIndexes...> /*all*/) {
  return claim_wrapper(g_entries, entry, std::array{&queue_task<kIndexes>...});
}

}  // namespace

uint64_t task_pool_wrapper_for(uint64_t entry) noexcept {
  return choose_wrapper(entry, std::make_index_sequence<kWrapperCount>());
}

}  // namespace sprof::agent
