#include "sampler/agent/interpose/descriptor_guard.h"

#include <fcntl.h>

#include <algorithm>

#include "sampler/agent/core/fork_gate.h"
#include "sampler/agent/core/system.h"

namespace sprof::agent {
namespace {

constexpr long kCloseRangeCall = 436;  // Older headers lack SYS_close_range.

constinit NextFunction<int(int)> g_next_close("close");
constinit NextFunction<int(int, int)> g_next_dup2("dup2");
constinit NextFunction<int(int, int, int)> g_next_dup3("dup3");
constinit NextFunction<void(int)> g_next_closefrom("closefrom");
constinit std::atomic<bool> g_has_threads = false;

bool is_guarded() { return g_has_threads.load(std::memory_order_relaxed) && is_own_process(); }

template <typename Call>
long with_gate_shut(Call call) {
  g_fork_gate.shut();
  const long result = call();
  g_fork_gate.reopen();
  return result;
}

template <typename Call>
int guarded(Call call) {
  return static_cast<int>(is_guarded() ? with_gate_shut(call) : call());
}

}  // namespace

void prepare_descriptor_guard() noexcept { look_up(g_next_close, g_next_dup2, g_next_dup3); }

void guard_descriptors() noexcept { g_has_threads.store(true, std::memory_order_relaxed); }

// This may block or be cancelled, so it cannot keep the gate shut. Nor need it: a number that is
// open while the gate is empty is the job's until the job closes it.
SPROF_EXPORT int close(int fd) {
  const auto probe = [&] { return system_call(SYS_fcntl, fd, F_GETFD); };
  if (is_guarded() && with_gate_shut(probe) == -EBADF) return as_libc_result(-EBADF);
  return g_next_close.get()(fd);
}

// libc may be too old to have this.
SPROF_EXPORT int close_range(unsigned first, unsigned last, int flags) noexcept {
  return guarded([&] { return as_libc_result(system_call(kCloseRangeCall, first, last, flags)); });
}

// libc's own is looked up only if Linux needs it, as it too may be missing.
SPROF_EXPORT void closefrom(int first) noexcept {
  guarded([&] {
    if (system_call(kCloseRangeCall, std::max(first, 0), ~0U, 0) == 0) return 0;
    if (const auto next = g_next_closefrom.get()) next(first);
    return 0;
  });
}

SPROF_EXPORT int dup2(int from, int to) noexcept {
  return guarded([&] { return g_next_dup2.get()(from, to); });
}

SPROF_EXPORT int dup3(int from, int to, int flags) noexcept {
  return guarded([&] { return g_next_dup3.get()(from, to, flags); });
}

}  // namespace sprof::agent
