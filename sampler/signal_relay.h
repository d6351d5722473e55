#pragma once

#include <csignal>

#include "base/unique_fd.h"

namespace sprof::sampler {

// Passes on the signals that were sent to sprof in place of the job, so that each arrives once.
//
// One sent to the whole process group, as Ctrl-C is, has reached the job already. Nothing in a
// signal says whether it was, so a small witness process in the group is asked if it got one too.
class SignalRelay {
 public:
  // Blocks the relayed signals and SIGCHLD in this process.
  SignalRelay();
  SignalRelay(const SignalRelay&) = delete;
  SignalRelay& operator=(const SignalRelay&) = delete;
  ~SignalRelay();

  // In the job's process before exec: puts back the signal state that sprof was started with.
  void restore_in_child() const;
  void start(int job_pid);

  // Readable when a signal has come.
  [[nodiscard]] int fd() const { return signals_.get(); }
  void relay_pending();

 private:
  [[nodiscard]] bool witness_saw(int signal) const;

  sigset_t original_mask_{};
  struct sigaction original_child_action_ {};
  UniqueFd signals_;
  UniqueFd witness_socket_;
  int witness_pid_ = -1;
  int job_pid_ = -1;
};

}  // namespace sprof::sampler
