#include "sampler/launch/job_control.h"

#include <fcntl.h>

#include <algorithm>
#include <csignal>

#include "sampler/procfs/proc_files.h"

namespace sprof::sampler {
namespace {

UniqueFd open_terminal() { return UniqueFd(::open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC)); }

bool pass_terminal(int from_group, int to_group) {
  const UniqueFd terminal = open_terminal();
  return ::tcgetpgrp(terminal.get()) == from_group && ::tcsetpgrp(terminal.get(), to_group) == 0;
}

// The terminal stops a whole group, so the search ends at a member that would have heeded it.
bool waits_for_terminal(int pid, int group) {
  const StopState state = read_stop_state(pid);
  if (state.group != group) return false;
  if (state.is_stopped) return state.stop_signal != SIGSTOP && state.stop_signal != SIGTSTP;
  return state.ignores_terminal_stop && std::ranges::any_of(list_children(pid), [&](int child) {
           return waits_for_terminal(child, group);
         });
}

// False if Linux passed over the signal, as it does where no shell could continue us.
bool stop_with(int signal, bool with_our_group) {
  sigset_t signals;
  ::sigemptyset(&signals);
  ::sigaddset(&signals, signal);
  std::signal(signal, SIG_DFL);
  with_our_group ? ::killpg(0, signal) : std::raise(signal);
  ::pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  ::sigpending(&signals);
  return ::sigismember(&signals, SIGCONT) == 1;
}

}  // namespace

int group_in_place_of_ours(int job_pid) {
  return ::getpgrp() == ::getpid() && ::getpgid(job_pid) == job_pid ? job_pid : 0;
}

void follow_stop(int job_pid, int signal, SignalWitness& witness) {
  const int group = group_in_place_of_ours(job_pid);
  bool goes_on =
      group != 0 && (signal == SIGTTIN || signal == SIGTTOU) && pass_terminal(::getpgrp(), group);
  if (!goes_on) {
    witness.wake_us_with_job(true);
    // Ctrl-Z has then missed the rest of our pipeline, which the shell waits for too.
    const bool was_typed =
        signal == SIGTSTP && group != 0 && ::tcgetpgrp(open_terminal().get()) == group;
    goes_on = !stop_with(signal, was_typed) && signal == SIGTSTP && group != 0;
    witness.wake_us_with_job(false);
  }
  if (goes_on) ::killpg(group, SIGCONT);
}

bool leads_group_on_terminal() { return ::getpgrp() == ::getpid() && open_terminal(); }

void serve_unheard_stop(int job_pid) {
  const int group = group_in_place_of_ours(job_pid);
  if (group != 0 && waits_for_terminal(job_pid, group) && pass_terminal(::getpgrp(), group)) {
    ::killpg(group, SIGCONT);
  }
}

void take_back_terminal(int job_pid) {
  if (const int group = group_in_place_of_ours(job_pid)) pass_terminal(group, ::getpgrp());
}

}  // namespace sprof::sampler
