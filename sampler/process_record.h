#pragma once

#include <unordered_map>

#include "sampler/profile_sink.h"

namespace sprof::sampler {

// Keeps the recording's description of one process and its threads up to date.
class ProcessRecord {
 public:
  ProcessRecord(ProfileSink& sink, int pid, int parent_pid);
  ProcessRecord(const ProcessRecord&) = delete;
  ProcessRecord& operator=(const ProcessRecord&) = delete;
  ~ProcessRecord();

  [[nodiscard]] int pid() const { return static_cast<int>(process_.pid); }
  [[nodiscard]] int parent_pid() const { return static_cast<int>(process_.parent_pid); }
  [[nodiscard]] const std::string& directory() const { return process_.directory; }
  // For messages.
  [[nodiscard]] std::string program_name() const;

  void set_program(std::vector<std::string> command, std::string directory);
  void set_rank(std::string rank);
  void set_python_version(std::string version);

  // The recording's id for a thread, by its tid in the process's own pid namespace. An empty name
  // leaves the known one.
  [[nodiscard]] uint32_t thread(uint32_t tid, std::string_view name = {});
  [[nodiscard]] uint32_t main_thread() { return thread(inner_pid_); }
  void end_thread(uint32_t tid);
  // A process that is gone before it is looked at can only say for itself what its inner pid was.
  void set_inner_pid(uint32_t inner_pid) { inner_pid_ = inner_pid; }

 private:
  ProfileSink& sink_;
  recording::Process process_;
  uint32_t inner_pid_;
  std::unordered_map<uint32_t, recording::Thread> threads_;
};

}  // namespace sprof::sampler
