#pragma once

#include <future>
#include <string>
#include <vector>

#include "base/error.h"
#include "recording/records.h"
#include "sampler/launch/signal_relay.h"

namespace sprof::sampler {

class LaunchError : public Error {
 public:
  LaunchError(const std::string& program, int error);
  // 127 if the command was not found, otherwise 126.
  [[nodiscard]] int exit_code() const { return exit_code_; }

 private:
  int exit_code_;
};

struct JobEnd {
  recording::Ending ending;
  uint64_t cpu_ns = 0;  // With the descendants that it waited for.
};

// The command being profiled. It has sprof's descriptors, terminal and process group. A thread of
// its own passes on signals and stops, so that nothing which holds up the recording holds up those.
class Job {
 public:
  // Returns once the program runs. Throws LaunchError if it cannot.
  Job(const std::vector<std::string>& command, const std::vector<std::string>& environment,
      SignalRelay& relay);

  [[nodiscard]] int pid() const { return pid_; }
  // Readable once it has ended.
  [[nodiscard]] int end_fd() const { return end_fd_.get(); }
  // Does not reap it, so its clocks can still be read.
  [[nodiscard]] bool has_ended() const;
  JobEnd wait() const;

 private:
  void start(const std::vector<std::string>& command, const std::vector<std::string>& environment,
             SignalRelay& relay);
  void supervise(SignalRelay& relay) const;
  // The signal that has newly stopped it, or zero.
  [[nodiscard]] int take_stop() const;
  // As a container's first process we are given its orphans, which would stay zombies for ever.
  void reap_orphans() const;

  int pid_ = -1;
  UniqueFd end_fd_;
  std::future<void> supervisor_;
};

}  // namespace sprof::sampler
