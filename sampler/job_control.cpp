#include "sampler/job_control.h"

#include <fcntl.h>

#include <csignal>

namespace sprof::sampler {
namespace {

bool pass_terminal(int from_group, int to_group) {
  const UniqueFd terminal(::open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  return ::tcgetpgrp(terminal.get()) == from_group && ::tcsetpgrp(terminal.get(), to_group) == 0;
}

// False if the kernel passed over the signal, as it does where no shell could continue us.
bool stop_with(int signal) {
  sigset_t signals;
  ::sigemptyset(&signals);
  ::sigaddset(&signals, signal);
  std::signal(signal, SIG_DFL);
  std::raise(signal);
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
    goes_on = !stop_with(signal) && signal == SIGTSTP && group != 0;
    witness.wake_us_with_job(false);
  }
  if (goes_on) ::killpg(group, SIGCONT);
}

void take_back_terminal(int job_pid) {
  if (const int group = group_in_place_of_ours(job_pid)) pass_terminal(group, ::getpgrp());
}

}  // namespace sprof::sampler
