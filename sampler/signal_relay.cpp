#include "sampler/signal_relay.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <cstring>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/descriptors.h"
#include "base/error.h"
#include "base/files.h"

namespace sprof::sampler {
namespace {

// With the real-time signals, all but those of faults and job control, and the sampling signal.
constexpr int kRelayed[] = {SIGHUP,    SIGINT,  SIGQUIT,  SIGABRT,   SIGUSR1, SIGUSR2,
                            SIGPIPE,   SIGALRM, SIGTERM,  SIGSTKFLT, SIGXCPU, SIGXFSZ,
                            SIGVTALRM, SIGPROF, SIGWINCH, SIGIO,     SIGPWR};
// A scheduler that signals a job's processes one by one reaches the witness within this time.
constexpr uint64_t kWitnessPatienceNs = 50 * kNsPerMs;

// Our own closed pipe, full file or CPU limit is no business of the job's.
bool is_about_us(const signalfd_siginfo& info) {
  return info.ssi_signo == SIGCHLD || static_cast<int>(info.ssi_pid) == ::getpid() ||
         (info.ssi_signo == SIGXCPU && info.ssi_code == SI_KERNEL);
}

bool take_pending(int signal, uint64_t patience_ns) {
  sigset_t wanted;
  ::sigemptyset(&wanted);
  ::sigaddset(&wanted, signal);
  const timespec patience = to_timespec(patience_ns);
  return ::sigtimedwait(&wanted, nullptr, &patience) == signal;
}

// `pkill sprof` and `pkill -f` must miss the witness, or they would pass for a signal to the group.
void take_another_name() {
  constexpr std::string_view kName = "signal-witness";
  ::prctl(PR_SET_NAME, kName.data());
  const size_t size = read_file("/proc/self/cmdline").value_or("").size();
  if (size <= kName.size()) return;
  std::memset(program_invocation_name, 0, size);
  kName.copy(program_invocation_name, kName.size());
}

[[noreturn]] void run_witness(int socket) {
  take_another_name();
  for (const int fd : list_descriptors()) {
    if (fd != socket) ::close(fd);
  }
  for (int signal = 0; ::recv(socket, &signal, sizeof(signal), 0) == sizeof(signal);) {
    const int seen = take_pending(signal, kWitnessPatienceNs) ? signal : 0;
    ::send(socket, &seen, sizeof(seen), MSG_NOSIGNAL);
  }
  ::_exit(0);
}

}  // namespace

SignalRelay::SignalRelay() {
  // If SIGCHLD were ignored, the job's exit status would be thrown away.
  struct sigaction default_action {};
  ::sigaction(SIGCHLD, &default_action, &original_child_action_);
  sigset_t watched;
  ::sigemptyset(&watched);
  ::sigaddset(&watched, SIGCHLD);
  for (const int signal : kRelayed) ::sigaddset(&watched, signal);
  for (int signal = SIGRTMIN; signal <= SIGRTMAX; ++signal) ::sigaddset(&watched, signal);
  signals_ = UniqueFd(::signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!signals_) throw Error("cannot watch for signals: {}", errno_text(errno));
  ::sigaddset(&watched, SIGTTOU);
  ::sigprocmask(SIG_BLOCK, &watched, &original_mask_);
}

SignalRelay::~SignalRelay() {
  if (witness_pid_ <= 0) return;
  ::kill(witness_pid_, SIGKILL);
  ::waitpid(witness_pid_, nullptr, 0);
}

void SignalRelay::restore_in_child() const {
  ::sigaction(SIGCHLD, &original_child_action_, nullptr);
  ::sigprocmask(SIG_SETMASK, &original_mask_, nullptr);
}

void SignalRelay::start(int job_pid) {
  job_pid_ = job_pid;
  int ends[2];
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) return;
  witness_socket_ = UniqueFd(ends[0]);
  const UniqueFd witness_end(ends[1]);
  witness_pid_ = ::fork();
  if (witness_pid_ == 0) run_witness(ends[1]);
}

void SignalRelay::relay_pending() {
  signalfd_siginfo info{};
  while (::read(signals_.get(), &info, sizeof(info)) == sizeof(info)) {
    const auto signal = static_cast<int>(info.ssi_signo);
    if (is_about_us(info)) continue;
    if (witness_saw(signal)) {
      // `timeout` signals its child and then the group. The job should not get both.
      if (signal < SIGRTMIN) take_pending(signal, 0);
      if (::getpgid(job_pid_) == ::getpgrp()) continue;
    }
    if (info.ssi_code == SI_QUEUE) {
      ::sigqueue(job_pid_, signal, {.sival_ptr = to_pointer<void>(info.ssi_ptr)});
    } else {
      ::kill(job_pid_, signal);
    }
  }
}

bool SignalRelay::witness_saw(int signal) const {
  constexpr int kReplyTimeoutMs = 1000;
  pollfd reply{witness_socket_.get(), POLLIN, 0};
  int seen = 0;
  return ::send(reply.fd, &signal, sizeof(signal), MSG_NOSIGNAL) == sizeof(signal) &&
         ::poll(&reply, 1, kReplyTimeoutMs) == 1 &&
         ::recv(reply.fd, &seen, sizeof(seen), 0) == sizeof(seen) && seen == signal;
}

}  // namespace sprof::sampler
