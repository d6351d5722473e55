// Every new thread starts in the agent, which another library's constructor may find not yet
// started.
#include <threads.h>

#include "sampler/agent/core/system.h"
#include "sampler/agent/interpose/signal_mask.h"
#include "sampler/agent/interpose/threads.h"
#include "sampler/agent/lifecycle.h"

namespace sprof::agent {
namespace {

constinit NextFunction<int(pthread_t*, const pthread_attr_t*, ThreadFunction*, void*)>
    g_next_pthread_create("pthread_create");
constinit NextFunction<int(thrd_t*, thrd_start_t, void*)> g_next_thrd_create("thrd_create");

}  // namespace

SPROF_EXPORT int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                                ThreadFunction* function, void* argument) noexcept {
  start_agent();
  ThreadBlock* block = prepare_thread(attributes, function, argument);
  const InheritedMask mask;
  if (block != nullptr) {
    if (g_next_pthread_create.get()(thread, attributes, run_thread, block) == 0) return 0;
    // The block may have taken the last of the address space.
    destroy_block(block);
  }
  return g_next_pthread_create.get()(thread, attributes, function, argument);
}

// libc does not route this through pthread_create. The two kinds of thread function differ only
// in how much of the result register counts.
SPROF_EXPORT int thrd_create(thrd_t* thread, thrd_start_t function, void* argument) {
  using Untyped = void();
  start_agent();
  ThreadBlock* block = prepare_thread(
      nullptr, reinterpret_cast<ThreadFunction*>(reinterpret_cast<Untyped*>(function)), argument);
  const InheritedMask mask;
  if (block != nullptr) {
    const auto start = reinterpret_cast<thrd_start_t>(reinterpret_cast<Untyped*>(run_thread));
    if (g_next_thrd_create.get()(thread, start, block) == thrd_success) return thrd_success;
    destroy_block(block);
  }
  return g_next_thrd_create.get()(thread, function, argument);
}

}  // namespace sprof::agent
