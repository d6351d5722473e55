#include "sampler/agent/interpose/signal_stack.h"

#include <sys/auxv.h>

#include "sampler/agent/core/system.h"

namespace sprof::agent {
namespace {

SPROF_THREAD_LOCAL stack_t t_own_stack{nullptr, SS_DISABLE, 0};
SPROF_THREAD_LOCAL stack_t t_job_stack{nullptr, SS_DISABLE, 0};

// Room for our handler on top of one of the job's, each with Linux's register dump.
bool is_large_enough(const stack_t& stack) {
  constexpr size_t kHandlerNeeds = 16 * kKiB;
  constexpr unsigned long kMinimumSignalStack = 51;  // AT_MINSIGSTKSZ
  const int saved_errno = errno;
  const size_t frame_size = ::getauxval(kMinimumSignalStack);
  errno = saved_errno;
  return (stack.ss_flags & SS_DISABLE) == 0 && stack.ss_size >= 2 * frame_size + kHandlerNeeds;
}

bool is_own(const stack_t& stack) {
  return t_own_stack.ss_sp != nullptr && stack.ss_sp == t_own_stack.ss_sp;
}

void adopt_job_stack(const stack_t& stack) {
  t_job_stack = (stack.ss_flags & SS_DISABLE) != 0 ? stack_t{nullptr, SS_DISABLE, 0} : stack;
  if (!is_large_enough(stack)) system_call(SYS_sigaltstack, &t_own_stack, nullptr);
}

}  // namespace

void install_signal_stack(std::span<std::byte> stack) noexcept {
  t_own_stack = {stack.data(), 0, stack.size()};
  stack_t current{nullptr, SS_DISABLE, 0};
  system_call(SYS_sigaltstack, nullptr, &current);
  adopt_job_stack(current);
}

bool remove_signal_stack() noexcept {
  stack_t current{};
  system_call(SYS_sigaltstack, nullptr, &current);
  const bool removed = !is_own(current) || system_call(SYS_sigaltstack, &t_job_stack, nullptr) == 0;
  if (removed) t_own_stack = {nullptr, SS_DISABLE, 0};
  return removed;
}

SPROF_EXPORT int sigaltstack(const stack_t* stack, stack_t* previous) noexcept {
  // Signals wait, as for a moment the thread may have a stack that is too small.
  const uint64_t mask = change_signal_mask(SIG_BLOCK, kSampleSignalBit);
  stack_t real_previous{};
  const long result = system_call(SYS_sigaltstack, stack, &real_previous);
  if (result == 0) {
    if (is_own(real_previous)) {
      const int in_use = t_job_stack.ss_sp != nullptr ? real_previous.ss_flags & SS_ONSTACK : 0;
      real_previous = {t_job_stack.ss_sp, t_job_stack.ss_flags | in_use, t_job_stack.ss_size};
    }
    if (stack != nullptr && t_own_stack.ss_sp != nullptr && is_own_process()) {
      adopt_job_stack(*stack);
    }
    if (previous != nullptr) *previous = real_previous;
  }
  change_signal_mask(SIG_SETMASK, mask);
  return as_libc_result(result);
}

}  // namespace sprof::agent
