#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "recording/records.h"
#include "sampler/signal_relay.h"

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

// The command being profiled. It has sprof's descriptors, terminal and process group.
class Job {
 public:
  // Returns once the program runs. Throws LaunchError if it cannot.
  Job(const std::vector<std::string>& command, const std::vector<std::string>& environment,
      SignalRelay& relay);

  [[nodiscard]] int pid() const { return pid_; }
  // Does not reap it, so its clocks can still be read.
  [[nodiscard]] bool has_ended() const;
  JobEnd wait() const;
  // As a container's first process we are given its orphans, which would stay zombies for ever.
  void reap_orphans() const;

 private:
  int pid_ = -1;
};

}  // namespace sprof::sampler
