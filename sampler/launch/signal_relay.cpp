#include "sampler/launch/signal_relay.h"

#include <poll.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <bit>

#include "base/bytes.h"
#include "base/error.h"
#include "sampler/launch/job_control.h"

namespace sprof::sampler {
namespace {

// With the real-time signals, all that can be caught but those of faults and the sampling signal.
constexpr int kRelayed[] = {SIGHUP,  SIGINT,  SIGQUIT,   SIGABRT, SIGUSR1,  SIGUSR2, SIGPIPE,
                            SIGALRM, SIGTERM, SIGSTKFLT, SIGCONT, SIGTSTP,  SIGTTIN, SIGTTOU,
                            SIGXCPU, SIGXFSZ, SIGVTALRM, SIGPROF, SIGWINCH, SIGIO,   SIGPWR};
// Whoever signals processes one by one reaches the next within this time.
constexpr uint64_t kHoldNs = 50 * kNsPerMs;

// Our own closed pipe, full file or CPU limit is no business of the job's.
bool is_about_us(const signalfd_siginfo& info) {
  return info.ssi_signo == SIGCHLD || static_cast<int>(info.ssi_pid) == ::getpid() ||
         (info.ssi_signo == SIGXCPU && info.ssi_code == SI_KERNEL);
}

bool is_stop(uint32_t signal) {
  return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

agent::Receipt receipt_for(const signalfd_siginfo& info) {
  return {static_cast<int>(info.ssi_signo), static_cast<int>(info.ssi_pid)};
}

// Only a queued signal may name another sender.
void send_as_if_directly(int pid, const signalfd_siginfo& info) {
  siginfo_t signal{};
  signal.si_signo = static_cast<int>(info.ssi_signo);
  signal.si_errno = info.ssi_code == SI_QUEUE ? 0 : agent::kRelayedMark;
  signal.si_code = SI_QUEUE;
  signal.si_pid = static_cast<pid_t>(info.ssi_pid);
  signal.si_uid = info.ssi_uid;
  signal.si_value.sival_ptr = to_pointer<void>(info.ssi_ptr);
  if (::syscall(SYS_rt_sigqueueinfo, pid, signal.si_signo, &signal) != 0)
    ::kill(pid, signal.si_signo);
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
  ::sigprocmask(SIG_BLOCK, &watched, &original_mask_);
}

void SignalRelay::restore_in_child() const {
  ::sigaction(SIGCHLD, &original_child_action_, nullptr);
  ::sigprocmask(SIG_SETMASK, &original_mask_, nullptr);
}

void SignalRelay::start(int job_pid) {
  job_pid_ = job_pid;
  witness_.emplace(signals_.get(), job_pid);
}

void SignalRelay::relay_for_a_while(std::optional<uint64_t> longest_ns) {
  if (!witness_) return;
  std::array<pollfd, 2> targets = {{{signals_.get(), POLLIN, 0}, {witness_->fd(), POLLIN, 0}}};
  const uint64_t due_ns = held_.empty() ? 0 : held_.front().time_ns + kHoldNs;
  if (due_ns != 0) longest_ns = due_ns - std::min(due_ns, monotonic_ns());
  const timespec timeout = to_timespec(longest_ns.value_or(0));
  ::ppoll(targets.data(), targets.size(), longest_ns ? &timeout : nullptr, nullptr);

  const uint64_t now_ns = monotonic_ns();
  if (targets[1].revents != 0 || (due_ns != 0 && due_ns <= now_ns)) ask_witness();
  read_signals();
  while (!held_.empty() && held_.front().time_ns + kHoldNs <= now_ns) {
    relay(held_.front());
    held_.pop_front();
  }
}

void SignalRelay::follow_stop(int signal) {
  ask_witness();
  read_signals();
  const auto continues = [&](const Held& held) {
    return held.signal.ssi_signo == SIGCONT && !has_evidence(held, false);
  };
  // Stopped, we could not pass on what will end the job's stop.
  if (witness_ && std::ranges::none_of(held_, continues))
    sampler::follow_stop(job_pid_, signal, *witness_);
}

void SignalRelay::read_signals() {
  for (signalfd_siginfo info{}; ::read(signals_.get(), &info, sizeof(info)) == sizeof(info);) {
    const auto sender = static_cast<int>(info.ssi_pid);
    if (info.ssi_errno == agent::kReceiptMark) {
      if (sender == job_pid_) note(std::bit_cast<agent::Receipt>(info.ssi_ptr), true);
      continue;
    }
    // As among Linux's pending signals, a stop and a SIGCONT cancel each other, and only
    // real-time signals come in numbers.
    std::erase_if(held_, [&](const Held& held) {
      const uint32_t earlier = held.signal.ssi_signo;
      return is_stop(info.ssi_signo) ? earlier == SIGCONT
                                     : info.ssi_signo == SIGCONT && is_stop(earlier);
    });
    const bool is_repeat = static_cast<int>(info.ssi_signo) < SIGRTMIN &&
                           std::ranges::any_of(held_, [&](const Held& held) {
                             return receipt_for(held.signal) == receipt_for(info);
                           });
    if (!is_repeat && !is_about_us(info) && !(witness_ && sender == witness_->pid())) {
      held_.push_back({info, monotonic_ns()});
    }
  }
}

void SignalRelay::ask_witness() {
  if (!witness_) return;
  for (const agent::Receipt& receipt : witness_->ask()) note(receipt, false);
}

void SignalRelay::note(const agent::Receipt& receipt, bool is_from_job) {
  constexpr size_t kMostEvidence = 1024;
  if (evidence_.size() == kMostEvidence) evidence_.pop_front();
  evidence_.push_back({receipt, monotonic_ns(), is_from_job});
}

bool SignalRelay::has_evidence(const Held& held, bool from_job) const {
  return std::ranges::any_of(evidence_, [&](const Evidence& evidence) {
    return evidence.is_from_job == from_job && evidence.receipt == receipt_for(held.signal) &&
           evidence.time_ns + agent::kSameSignalNs > held.time_ns;
  });
}

void SignalRelay::relay(const Held& held) const {
  if (has_evidence(held, true)) return;
  if (has_evidence(held, false)) {
    if (::getpgid(job_pid_) == ::getpgrp()) return;
    if (const int group = group_in_place_of_ours(job_pid_)) {
      ::killpg(group, static_cast<int>(held.signal.ssi_signo));
      return;
    }
    // It has left the terminal's group. But `timeout` signals its child as well as the group.
    if (held.signal.ssi_code == SI_KERNEL) return;
  }
  send_as_if_directly(job_pid_, held.signal);
}

}  // namespace sprof::sampler
