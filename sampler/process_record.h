#pragma once

#include <set>
#include <unordered_map>

#include "sampler/observed_wait.h"
#include "sampler/profile_sink.h"
#include "sampler/region_reader.h"

namespace sprof::sampler {

// One process in the recording: its description, its threads', and the way in for their samples.
class ProcessRecord {
 public:
  ProcessRecord(ProfileSink& sink, int pid, int parent_pid);
  ProcessRecord(const ProcessRecord&) = delete;
  ProcessRecord& operator=(const ProcessRecord&) = delete;
  ~ProcessRecord();

  [[nodiscard]] uint32_t id() const { return process_.id; }
  [[nodiscard]] int pid() const { return static_cast<int>(process_.pid); }
  [[nodiscard]] int parent_pid() const { return static_cast<int>(process_.parent_pid); }
  [[nodiscard]] const std::string& directory() const { return process_.directory; }
  // For messages.
  [[nodiscard]] std::string program_name() const;

  void set_program(std::vector<std::string> command, std::string directory);
  void set_rank(std::string rank);
  void describe_from_outside();
  // Gives a notice if its frames cannot be read.
  void set_interpreter(const python::Interpreter& interpreter);

  // Null while it has no agent.
  void set_regions(const RegionReader* regions) { regions_ = regions; }
  [[nodiscard]] const RegionReader* regions() const { return regions_; }

  // The recording's id for a thread, by its tid in the process's own pid namespace. An empty name
  // leaves the known one.
  [[nodiscard]] uint32_t thread(uint32_t tid, std::string_view name = {});
  [[nodiscard]] uint32_t main_thread() { return thread(inner_pid_); }
  // An empty name leaves the known one.
  void set_python_name(uint32_t tid, const std::string& name);
  void end_thread(uint32_t tid);
  // A process that is gone before it is looked at can only say for itself what its inner pid was.
  void set_inner_pid(uint32_t inner_pid) { inner_pid_ = inner_pid; }

  // Fills in the sample's thread and wall time. It may be of a counted event too.
  void add_cpu_sample(uint32_t tid, std::string_view name, recording::Sample sample,
                      const RawStack& raw, ProgramImage& image);
  // For CPU time without a stack. Its wall time is left to the threads' own accounts.
  void add_unsampled(uint32_t thread_id, uint64_t time_ns, uint64_t cpu_ns,
                     std::string_view marker);

  [[nodiscard]] WallAccount& wall(uint32_t tid) { return entry(tid, {}).wall; }
  [[nodiscard]] WallAccount::Emit wall_emitter(uint32_t tid, uint64_t time_ns);
  // For a thread that is still in a wait, in which it may be holding the GIL.
  void see_same_wait(uint32_t tid, uint64_t time_ns);
  // Threads that were last seen blocked, and have been sampled since.
  [[nodiscard]] bool has_woken_threads() const { return !woken_.empty(); }
  [[nodiscard]] std::set<uint32_t> take_woken_threads() { return std::exchange(woken_, {}); }

 private:
  struct Thread {
    recording::Thread record;
    WallAccount wall;
  };

  Thread& entry(uint32_t tid, std::string_view name);
  [[nodiscard]] bool is_paused() const;
  void add_wall_time(recording::Sample sample, const ObservedWait* wait);
  void blame_gil_holder(uint32_t holder_id, uint64_t time_ns, std::string_view region);

  ProfileSink& sink_;
  recording::Process process_;
  uint32_t inner_pid_;
  const RegionReader* regions_ = nullptr;
  std::unordered_map<uint32_t, Thread> threads_;
  std::set<uint32_t> woken_;
  // By thread id: waits for the GIL that have yet to be put down to a holder.
  std::map<uint32_t, uint64_t> gil_waits_ns_;
};

}  // namespace sprof::sampler
