#include "sampler/agent/interpose/directed_signal.h"

#include <pthread.h>

#include "sampler/agent/core/system.h"
#include "sampler/agent/triggers/thread_sampler.h"

namespace sprof::agent {
namespace {

using Kill = int(pthread_t, int);
enum class State { kUnsampled, kSampled, kOwed };

constexpr int kReminder = 0x73707272;

SPROF_THREAD_LOCAL std::atomic<State> t_state = State::kUnsampled;
// They differ in what they say of a thread that has ended.
constinit NextFunction<Kill> g_next_old_kill("pthread_kill", kFirstLibcVersion);
constinit NextFunction<Kill> g_next_kill("pthread_kill");
constinit NextFunction<int(pthread_t, int, sigval)> g_next_sigqueue("pthread_sigqueue");

// The agent's thread-local data lies at one distance from every thread's descriptor.
std::atomic<State>& state_of(pthread_t thread) {
  return *to_pointer<std::atomic<State>>(address_of(&t_state) - ::pthread_self() + thread);
}

int send(Kill* kill, pthread_t thread, int number) {
  if (number != kSampleSignal || !is_own_process()) return kill(thread, number);
  State before = State::kSampled;
  state_of(thread).compare_exchange_strong(before, State::kOwed);
  const bool reminded = before != State::kUnsampled &&
                        g_next_sigqueue.get()(thread, number, {.sival_int = kReminder}) == 0;
  return reminded ? 0 : kill(thread, number);
}

}  // namespace

void prepare_directed_signal() noexcept { look_up(g_next_old_kill, g_next_kill, g_next_sigqueue); }

void expect_samples(bool expected) noexcept {
  t_state.store(expected ? State::kSampled : State::kUnsampled);
}

bool claim_for_job(siginfo_t& signal) noexcept {
  const bool is_reminder = signal.si_code == SI_QUEUE && signal.si_value.sival_int == kReminder;
  if (!is_reminder && !ThreadSampler::raised(signal)) return true;
  const State state = t_state.load();
  if (state != State::kOwed && !(is_reminder && state == State::kUnsampled)) return false;
  if (state == State::kOwed) t_state.store(State::kSampled);
  signal = {};
  signal.si_signo = kSampleSignal;
  signal.si_code = SI_TKILL;
  signal.si_pid = static_cast<pid_t>(g_own_pid);
  signal.si_uid = static_cast<uid_t>(system_call(SYS_getuid));
  return true;
}

SPROF_EXPORT int old_pthread_kill(pthread_t thread, int number) noexcept {
  return send(g_next_old_kill.get(), thread, number);
}

SPROF_EXPORT int new_pthread_kill(pthread_t thread, int number) noexcept {
  return send(g_next_kill.get(), thread, number);
}

asm(".symver old_pthread_kill, pthread_kill@GLIBC_2.2.5");
asm(".symver new_pthread_kill, pthread_kill@@GLIBC_2.34");

}  // namespace sprof::agent
