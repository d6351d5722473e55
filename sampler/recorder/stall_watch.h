#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <string>
#include <vector>

namespace sprof::sampler {

// Given the recording so far, returns what to tell the user: nothing unless the job hangs. It runs
// in a thread of its own, and is to give up once `is_cancelled` is set.
using ExplainStall = std::function<std::vector<std::string>(const std::string& path,
                                                            const std::atomic<bool>& is_cancelled)>;

// Notices when a job that made progress stops making any, and has the recording looked into.
class StallWatch {
 public:
  StallWatch(ExplainStall explain, std::string path, std::function<void(const std::string&)> tell)
      : explain_(std::move(explain)), path_(std::move(path)), tell_(std::move(tell)) {}
  StallWatch(const StallWatch&) = delete;
  StallWatch& operator=(const StallWatch&) = delete;
  ~StallWatch() { cancel(); }

  // To be called after each flush, with how many marks the job's processes have made. It never
  // waits, and tells of one hang at most.
  void see(uint64_t now_ns, uint64_t marks);
  // Whether the job made progress, but has made none lately.
  [[nodiscard]] bool has_stalled(uint64_t now_ns) const;
  // No answer is wanted any more.
  void cancel() { is_cancelled_ = true; }

 private:
  void ask(uint64_t now_ns);

  ExplainStall explain_;
  std::string path_;
  std::function<void(const std::string&)> tell_;
  uint64_t marks_ = 0;
  uint64_t progressed_ns_ = 0;
  uint64_t quiet_since_ns_ = 0;  // A process that ends starts this anew too.
  uint64_t next_question_ns_ = ~0ULL;
  uint64_t asked_ns_ = 0;
  uint64_t affordable_from_ns_ = 0;
  bool has_told_ = false;
  std::atomic<bool> is_cancelled_ = false;
  std::atomic<uint64_t> cost_ns_ = 0;             // The CPU time of the last answer.
  std::future<std::vector<std::string>> answer_;  // Last, as its thread uses the others.
};

}  // namespace sprof::sampler
