#include "sampler/agent/interpose/signal_legacy.h"

#include "sampler/agent/core/system.h"
#include "sampler/agent/interpose/relay_watch.h"
#include "sampler/agent/interpose/signal_handler.h"
#include "sampler/agent/interpose/signal_mask.h"
#include "sampler/agent/interpose/unseen_signal.h"

namespace sprof::agent {
namespace {

using Action = struct sigaction;
using Installer = sighandler_t(int, sighandler_t);

constinit NextFunction<Installer> g_next_signal("signal");
constinit NextFunction<Installer> g_next_sysv_signal("sysv_signal");
constinit NextFunction<Installer> g_next_sigset("sigset");
constinit NextFunction<int(int)> g_next_sigignore("sigignore");
constinit NextFunction<int(int, int)> g_next_siginterrupt("siginterrupt");
constinit std::atomic<bool> g_interrupts = false;

sighandler_t set_handler(sighandler_t handler, unsigned flags) {
  Action action{};
  action.sa_handler = handler;
  action.sa_flags = static_cast<int>(flags);
  Action previous{};
  return change_job_action(kSampleSignal, &action, &previous) == 0 ? previous.sa_handler : SIG_ERR;
}

sighandler_t set_other_handler(NextFunction<Installer>& install, int number, sighandler_t handler) {
  sighandler_t previous = install.get()(number, handler);
  if (counts_runs(previous)) previous = counted_handler(number);
  if (Action action{};
      is_relay_watched(number) && change_job_action(number, nullptr, &action) == 0) {
    change_job_action(number, &action, nullptr);
  }
  return previous;
}

sighandler_t set_bsd_handler(int number, sighandler_t handler) {
  if (number != kSampleSignal || handler == SIG_ERR) {
    return set_other_handler(g_next_signal, number, handler);
  }
  return set_handler(handler, g_interrupts.load() ? 0 : SA_RESTART);
}

sighandler_t set_sysv_handler(int number, sighandler_t handler) {
  if (number != kSampleSignal || handler == SIG_ERR) {
    return set_other_handler(g_next_sysv_signal, number, handler);
  }
  return set_handler(handler, SA_RESETHAND | SA_NODEFER);
}

// BSD's masks hold the first 32 signals.
int change_short_mask(int how, int signals) {
  sigset_t wanted{};
  sigset_t previous{};
  std::memcpy(&wanted, &signals, sizeof(signals));
  return change_job_mask(how, &wanted, &previous) == 0 ? load<int>(&previous) : -1;
}

int change_one_signal(int how, int number) {
  sigset_t wanted{};
  return ::sigaddset(&wanted, number) == 0 ? change_job_mask(how, &wanted, nullptr) : -1;
}

}  // namespace

void prepare_signal_legacy() noexcept {
  look_up(g_next_signal, g_next_sysv_signal, g_next_sigset, g_next_sigignore, g_next_siginterrupt);
}

SPROF_EXPORT sighandler_t signal(int number, sighandler_t handler) noexcept {
  return set_bsd_handler(number, handler);
}

SPROF_EXPORT sighandler_t bsd_signal(int number, sighandler_t handler) noexcept {
  return set_bsd_handler(number, handler);
}

SPROF_EXPORT sighandler_t ssignal(int number, sighandler_t handler) noexcept {
  return set_bsd_handler(number, handler);
}

SPROF_EXPORT sighandler_t sysv_signal(int number, sighandler_t handler) noexcept {
  return set_sysv_handler(number, handler);
}

// What `signal` means to a program that was compiled as strict C.
SPROF_EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler) noexcept {
  return set_sysv_handler(number, handler);
}

SPROF_EXPORT sighandler_t sigset(int number, sighandler_t handler) noexcept {
  if (number != kSampleSignal) return set_other_handler(g_next_sigset, number, handler);
  Action before{};
  change_job_action(number, nullptr, &before);
  if (handler != SIG_HOLD) set_handler(handler, 0);
  const int mask = change_short_mask(handler == SIG_HOLD ? SIG_BLOCK : SIG_UNBLOCK,
                                     static_cast<int>(kSampleSignalBit));
  return (mask & kSampleSignalBit) != 0 ? SIG_HOLD : before.sa_handler;
}

SPROF_EXPORT int sigignore(int number) noexcept {
  if (number != kSampleSignal) return g_next_sigignore.get()(number);
  return set_handler(SIG_IGN, 0) == SIG_ERR ? -1 : 0;
}

SPROF_EXPORT int siginterrupt(int number, int interrupts) noexcept {
  if (number != kSampleSignal) return g_next_siginterrupt.get()(number, interrupts);
  g_interrupts.store(interrupts != 0);
  Action action{};
  change_job_action(number, nullptr, &action);
  action.sa_flags = (action.sa_flags & ~SA_RESTART) | (interrupts != 0 ? 0 : SA_RESTART);
  return change_job_action(number, &action, nullptr);
}

SPROF_EXPORT int sighold(int number) noexcept { return change_one_signal(SIG_BLOCK, number); }
SPROF_EXPORT int sigrelse(int number) noexcept { return change_one_signal(SIG_UNBLOCK, number); }
SPROF_EXPORT int sigblock(int signals) noexcept { return change_short_mask(SIG_BLOCK, signals); }
SPROF_EXPORT int siggetmask() noexcept { return change_short_mask(SIG_BLOCK, 0); }

SPROF_EXPORT int sigsetmask(int signals) noexcept {
  return change_short_mask(SIG_SETMASK, signals);
}

}  // namespace sprof::agent
