#include "sampler/agent/descriptor_guard.h"

#include <algorithm>

#include "sampler/agent/fork_gate.h"
#include "sampler/agent/system.h"

namespace sprof::agent {
namespace {

constexpr long kCloseRangeCall = 436;  // Older headers lack SYS_close_range.

constinit NextFunction<int(int)> g_next_close("close");
constinit NextFunction<int(int, int)> g_next_dup2("dup2");
constinit NextFunction<int(int, int, int)> g_next_dup3("dup3");
constinit NextFunction<void(int)> g_next_closefrom("closefrom");

// Closing may block or be cancelled, so it cannot keep the gate shut. Waiting afterwards will do:
// at worst, the thread whose event it was moves to the timer.
void wait_after_closing() {
  if (!g_fork_gate.is_empty() && is_own_process()) g_fork_gate.wait_until_empty();
}

template <typename Replace>
int with_gate_shut(Replace replace) {
  if (!is_own_process()) return replace();
  g_fork_gate.shut();
  const int result = replace();
  g_fork_gate.reopen();
  return result;
}

}  // namespace

void prepare_descriptor_guard() noexcept { look_up(g_next_close, g_next_dup2, g_next_dup3); }

SPROF_EXPORT int close(int fd) {
  const int result = g_next_close.get()(fd);
  wait_after_closing();
  return result;
}

// libc may be too old to have this.
SPROF_EXPORT int close_range(unsigned first, unsigned last, int flags) noexcept {
  const long result = system_call(kCloseRangeCall, first, last, flags);
  wait_after_closing();
  return as_libc_result(result);
}

// libc's own is looked up only if the kernel needs it, as it too may be missing.
SPROF_EXPORT void closefrom(int first) noexcept {
  if (system_call(kCloseRangeCall, std::max(first, 0), ~0U, 0) != 0) {
    if (const auto next = g_next_closefrom.get()) next(first);
  }
  wait_after_closing();
}

SPROF_EXPORT int dup2(int from, int to) noexcept {
  return with_gate_shut([&] { return g_next_dup2.get()(from, to); });
}

SPROF_EXPORT int dup3(int from, int to, int flags) noexcept {
  return with_gate_shut([&] { return g_next_dup3.get()(from, to, flags); });
}

}  // namespace sprof::agent
