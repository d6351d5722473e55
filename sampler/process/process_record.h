#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "sampler/accounting/thread_account.h"
#include "sampler/process/payments.h"
#include "sampler/process/rank_claims.h"

namespace sprof::sampler {

// A wait of this length is no longer looked at in every period.
constexpr uint64_t kLongWaitNs = 300 * kNsPerMs;

struct CpuSample {
  recording::Sample sample;            // Without its thread. It may be of a counted event too.
  std::optional<uint64_t> clock_ns{};  // The thread's CPU clock at that instant.
  bool by_tick = false;
  uint64_t region_id = 0;
};

// One process in the recording: its description, its threads', and their accounts.
class ProcessRecord {
 public:
  ProcessRecord(ProfileSink& sink, JobAccounts& job, int pid, int parent_pid);
  ProcessRecord(const ProcessRecord&) = delete;
  ProcessRecord& operator=(const ProcessRecord&) = delete;
  ~ProcessRecord() = default;

  [[nodiscard]] uint32_t id() const { return process_.id; }
  [[nodiscard]] int pid() const { return static_cast<int>(process_.pid); }
  [[nodiscard]] int parent_pid() const { return static_cast<int>(process_.parent_pid); }
  [[nodiscard]] const std::string& directory() const { return process_.directory; }
  // For messages.
  [[nodiscard]] std::string program_name() const;

  void set_program(std::vector<std::string> command, std::string directory);
  // A change to these reaches the recording with update_rank().
  [[nodiscard]] RankClaims& rank_claims() { return rank_claims_; }
  void update_rank();
  void describe_from_outside();
  // Gives a notice if its frames cannot be read.
  void set_interpreter(const python::Interpreter& interpreter);

  [[nodiscard]] Payments& payments() { return payments_; }
  [[nodiscard]] JobAccounts& job() { return job_; }

  // The recording's id for a thread, by its tid in the process's own pid namespace. An empty name
  // leaves the known one.
  [[nodiscard]] uint32_t thread(uint32_t tid, std::string_view name = {});
  // While it lasts, samples may be written for that thread, even if it has ended.
  [[nodiscard]] std::shared_ptr<void> hold_thread(uint32_t tid) { return entry(tid, {}).listing; }
  [[nodiscard]] uint32_t new_holding_id() { return ++holding_count_; }
  [[nodiscard]] uint32_t main_thread() { return thread(inner_pid_); }
  // An empty name leaves the known one.
  void set_python_name(uint32_t tid, const std::string& name);
  // A process that is gone before it is looked at can only say these for itself.
  void set_inner_pid(uint32_t inner_pid) { inner_pid_ = inner_pid; }
  [[nodiscard]] uint32_t inner_pid() const { return inner_pid_; }
  void set_parent_pid(uint32_t parent_pid);
  void set_first_function(uint32_t tid, uint64_t address) {
    entry(tid, {}).first_function = address;
  }

  // What an earlier account of the thread has not paid is forgotten.
  ThreadAccount& open_account(uint32_t tid, uint64_t start_ns, SchedulerCounters base);
  // See Ledger::show_sightings. It is shown those of all threads, with their tids.
  using Watch = std::function<void(uint32_t tid, const Sighting& sighting)>;
  void show_sightings(Watch watch) { watch_ = std::move(watch); }
  // Null if it has none.
  [[nodiscard]] ThreadAccount* account(uint32_t tid);
  void end_thread(uint32_t tid, const Ledger::End& end);
  // Ends the threads that still have accounts, and takes no more samples of CPU time.
  void close_accounts(uint64_t end_ns);
  void settle(uint64_t now_ns);

  // Returns nothing if the sample is not wanted.
  std::optional<StackRoot> add_cpu_sample(uint32_t tid, std::string_view name,
                                          const CpuSample& taken, const RawStack& raw,
                                          ProgramImage& image);
  // For CPU time that a clock has measured, and that has a marker for its stack.
  void add_unsampled(uint32_t tid, const CpuSample& measured, std::string_view marker);
  // For each look that finds a thread in a wait, and stands for `ns`.
  void note_wait(uint32_t tid, const Place& wait, uint64_t time_ns, uint64_t ns);
  // Threads that were last seen in a long wait, and have been sampled since.
  [[nodiscard]] bool has_woken_threads() const { return !woken_.empty(); }
  [[nodiscard]] std::set<uint32_t> take_woken_threads() { return std::exchange(woken_, {}); }

 private:
  struct Thread {
    recording::Thread record;
    std::shared_ptr<void> listing;
    // What tells its kind even if it is never sampled.
    std::string first_name;
    uint64_t first_function = 0;
    std::optional<ThreadAccount> account;
  };

  Thread& entry(uint32_t tid, std::string_view name);
  ThreadAccount* account_for(uint32_t tid, const CpuSample& taken);
  void settle(ThreadAccount& account, uint64_t now_ns);
  void blame_gil_holder(uint32_t holder_id, uint64_t time_ns, const Place& holder);

  ProfileSink& sink_;
  JobAccounts& job_;
  recording::Process process_;
  // The writer keeps a description until the last copy of its listing is gone.
  std::shared_ptr<void> listing_;
  uint32_t inner_pid_;
  RankClaims rank_claims_;
  Payments payments_;
  Watch watch_;
  bool is_closed_ = false;
  uint32_t holding_count_ = 0;
  std::unordered_map<uint32_t, Thread> threads_;
  std::set<uint32_t> woken_;
  // By thread id: waits for the GIL that have yet to be put down to a holder.
  std::map<uint32_t, uint64_t> gil_waits_ns_;
};

}  // namespace sprof::sampler
