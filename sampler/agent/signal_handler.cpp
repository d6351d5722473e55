#include "sampler/agent/signal_handler.h"

#include "sampler/agent/channel.h"
#include "sampler/agent/signal_mask.h"
#include "sampler/agent/system.h"
#include "sampler/agent/threads.h"

namespace sprof::agent {
namespace {

using Action = struct sigaction;

constinit NextFunction<int(int, const Action*, Action*)> g_next_sigaction("sigaction");
constinit NextFunction<sighandler_t(int, sighandler_t)> g_next_signal("signal");
constinit std::atomic<bool> g_installed = false;

// Each change takes the next slot, so that a handler never reads a half-written action.
constinit std::array<Action, 8> g_job_actions{};
constinit std::atomic<size_t> g_slots_used = 0;
constinit std::atomic<const Action*> g_job_action = g_job_actions.data();

Action exchange_job_action(const Action& action) {
  Action& slot = g_job_actions[(g_slots_used.fetch_add(1) + 1) % g_job_actions.size()];
  slot = action;
  return *g_job_action.exchange(&slot);
}

void deliver_to_job(siginfo_t* signal, ucontext_t* context) {
  // In sigsuspend and its kin the saved mask is the one to return to, not the one in force.
  const auto mask = load<uint64_t>(&context->uc_sigmask);
  if ((mask & kSampleSignalBit) == 0 && job_blocks_sample_signal(mask)) {
    return hold_back_signal(*signal, *context);
  }
  const Action action = *g_job_action.load();
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) return;
  if ((action.sa_flags & SA_RESETHAND) != 0) exchange_job_action({});
  change_signal_mask(SIG_SETMASK, mask | load<uint64_t>(&action.sa_mask) |
                                      ((action.sa_flags & SA_NODEFER) != 0 ? 0 : kSampleSignalBit));
  if ((action.sa_flags & SA_SIGINFO) != 0) {
    action.sa_sigaction(kSampleSignal, signal, context);
  } else {
    action.sa_handler(kSampleSignal);
  }
}

void handle_signal(int /*number*/, siginfo_t* signal, void* untyped_context) {
  auto* context = static_cast<ucontext_t*>(untyped_context);
  if (!ThreadSampler::raised(*signal)) return deliver_to_job(signal, context);
  const int saved_errno = errno;
  if (ThreadSampler* sampler = own_sampler()) sampler->on_signal(*signal, *context);
  errno = saved_errno;
}

int install(const Action& job_action, Action* previous) {
  Action action{};
  action.sa_sigaction = handle_signal;
  // A sample arrives between system calls, so restarting matters only to the job's own signals.
  const bool job_handles = job_action.sa_handler != SIG_DFL && job_action.sa_handler != SIG_IGN;
  action.sa_flags =
      SA_SIGINFO | SA_ONSTACK | (job_handles ? job_action.sa_flags & SA_RESTART : SA_RESTART);
  // Everything, libc's cancellation signal included: nothing may jump out of a half-written sample.
  std::memset(&action.sa_mask, 0xff, sizeof(action.sa_mask));
  return g_next_sigaction.get()(kSampleSignal, &action, previous);
}

}  // namespace

bool install_signal_handler() noexcept {
  Action inherited{};
  if (g_next_sigaction.get()(kSampleSignal, nullptr, &inherited) != 0) return false;
  exchange_job_action(inherited);
  g_installed.store(install(inherited, nullptr) == 0);
  return g_installed.load();
}

void prepare_signal_handler() noexcept {
  g_next_sigaction.get();
  g_next_signal.get();
}

SPROF_EXPORT int sigaction(int number, const Action* action, Action* previous) noexcept {
  if (number != kSampleSignal || !g_installed.load()) {
    return g_next_sigaction.get()(number, action, previous);
  }
  Action before = *g_job_action.load();
  if (action != nullptr && g_channel.belongs_to_caller()) {
    before = exchange_job_action(*action);
    install(*action, nullptr);
  } else if (action != nullptr) {
    // A child of vfork shares our memory but has its own handlers, and is not sampled.
    Action real{};
    if (g_next_sigaction.get()(number, action, &real) != 0) return -1;
    if (real.sa_sigaction != handle_signal) before = real;
  } else if (Action real{}; g_next_sigaction.get()(number, nullptr, &real) == 0 &&
                            real.sa_sigaction != handle_signal) {
    before = real;
  }
  if (previous != nullptr) *previous = before;
  return 0;
}

SPROF_EXPORT sighandler_t signal(int number, sighandler_t handler) noexcept {
  if (number != kSampleSignal || handler == SIG_ERR) return g_next_signal.get()(number, handler);
  Action action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  Action previous{};
  return sigaction(number, &action, &previous) == 0 ? previous.sa_handler : SIG_ERR;
}

}  // namespace sprof::agent
