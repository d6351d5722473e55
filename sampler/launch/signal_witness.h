#pragma once

#include <vector>

#include "base/unique_fd.h"
#include "sampler/protocol/relay_marks.h"

namespace sprof::sampler {

// A small process in sprof's group that nobody means to signal. What reaches it was sent to the
// whole group or to every process, and nothing else tells such a signal from one to sprof alone.
class SignalWitness {
 public:
  // The witness inherits our blocked signals, and reads its own from `signal_fd`. If no process
  // can be started, it sees nothing.
  SignalWitness(int signal_fd, int job_pid);
  SignalWitness(const SignalWitness&) = delete;
  SignalWitness& operator=(const SignalWitness&) = delete;
  ~SignalWitness();

  [[nodiscard]] int pid() const { return pid_; }
  // Readable when it has seen something; -1 once it is gone.
  [[nodiscard]] int fd() const { return socket_.get(); }
  // All that it has got until now, and not told before.
  [[nodiscard]] std::vector<agent::Receipt> ask();

  // While this is on, it sends us SIGCONT whenever the job is not stopped.
  void wake_us_with_job(bool on);

 private:
  UniqueFd socket_;
  int pid_ = -1;
};

}  // namespace sprof::sampler
