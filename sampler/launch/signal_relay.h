#pragma once

#include <sys/signalfd.h>

#include <csignal>
#include <deque>
#include <optional>

#include "sampler/launch/signal_witness.h"

namespace sprof::sampler {

// Passes on the signals that were sent to sprof in place of the job, so that each arrives once.
//
// Each is held for a moment. It is dropped if the job has had the same from the same sender, as
// the job's agent or the witness can tell.
class SignalRelay {
 public:
  // Blocks the relayed signals and SIGCHLD in this thread, and so in those that it starts.
  SignalRelay();

  // In the job's process before exec: puts back the signal state that sprof was started with.
  void restore_in_child() const;
  void start(int job_pid);

  // Returns after something has happened, such as a change in the job's state, or that time.
  void relay_for_a_while(std::optional<uint64_t> longest_ns);
  // For a job that this signal has stopped.
  void follow_stop(int signal);

 private:
  struct Held {
    signalfd_siginfo signal;
    uint64_t time_ns;
  };
  struct Evidence {
    agent::Receipt receipt;
    uint64_t time_ns;
    bool is_from_job;  // Otherwise from the witness.
  };

  void read_signals();
  void ask_witness();
  void note(const agent::Receipt& receipt, bool is_from_job);
  [[nodiscard]] bool has_evidence(const Held& held, bool from_job) const;
  void relay(const Held& held) const;

  sigset_t original_mask_{};
  struct sigaction original_child_action_ {};
  UniqueFd signals_;
  std::optional<SignalWitness> witness_;
  int job_pid_ = -1;
  // The oldest first.
  std::deque<Held> held_;
  std::deque<Evidence> evidence_;
};

}  // namespace sprof::sampler
