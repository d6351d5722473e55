#include "sampler/agent/core/thread_list.h"

#include <pthread.h>

#include <array>

#include "sampler/agent/core/system.h"

namespace sprof::agent {
namespace {

constinit std::array<ListedThread, 4096> g_threads{};
constinit std::atomic<size_t> g_used = 0;
SPROF_THREAD_LOCAL ListedThread* t_listed = nullptr;

void clear(ListedThread& thread) {
  use_alone(thread, [&] { thread.sampler.store(nullptr); });
  thread.stack_size.store(0);
  thread.tid.store(0);
  thread.blas_call_ns.store(0);
  thread.pthread.store(0);
}

}  // namespace

void list_own_thread(MemoryRange stack) noexcept {
  for (size_t i = 0; i < g_threads.size(); ++i) {
    ListedThread& listed = g_threads[i];
    uint64_t none = 0;
    if (listed.pthread != 0 || !listed.pthread.compare_exchange_strong(none, ::pthread_self())) {
      continue;
    }
    listed.tid.store(static_cast<uint32_t>(system_call(SYS_gettid)));
    listed.stack_address.store(stack.address);
    listed.stack_size.store(stack.size);
    t_listed = &listed;
    size_t used = g_used.load();
    while (used <= i && !g_used.compare_exchange_weak(used, i + 1)) {
    }
    return;
  }
}

void unlist_own_thread() noexcept {
  if (t_listed != nullptr) clear(*t_listed);
  t_listed = nullptr;
}

void unlist_other_threads() noexcept {
  for (ListedThread& thread : listed_threads()) {
    thread.is_busy.store(false);
    if (&thread != t_listed) clear(thread);
  }
  if (t_listed != nullptr) t_listed->tid.store(static_cast<uint32_t>(system_call(SYS_gettid)));
}

ListedThread* own_listing() noexcept { return t_listed; }

std::span<ListedThread> listed_threads() noexcept { return std::span(g_threads).first(g_used); }

}  // namespace sprof::agent
