// What the threads of a job with steps did after its last sign of progress, and before.
#pragma once

#include "base/int_map.h"
#include "report/facts/stack_facts.h"
#include "report/loading/loader.h"

namespace sprof::report {

// One thread's time at one stack.
struct Stay {
  Weights weights;
  TimeSpan span{~0ULL, 0};
  uint32_t region = 0;
};

struct ThreadLog {
  struct InSteps {
    uint64_t ns = 0;
    uint64_t typical_ns = 0;  // The rest was in steps that were slow, warmed up or evaluated.
  };

  IntMap<InSteps> in_steps;  // By Python stack.
  uint64_t model_ns = 0;     // In those steps.
  bool has_worked = false;   // In those steps: anything in the user's code but wait for a lock.
  IntMap<Stay> stalled;      // By stack.
};

// By recording: the last mark of any process with steps. Zero if it has none.
[[nodiscard]] std::vector<uint64_t> find_last_marks(const Steps& steps, size_t recordings);

class StallLog {
 public:
  // Reads the inputs whole. `options` has their steps.
  StallLog(const std::vector<recording::Input>& inputs, const LoadOptions& options);
  StallLog(const StallLog&) = delete;
  StallLog& operator=(const StallLog&) = delete;
  ~StallLog() = default;

  // The thread that ran those steps, if any was sampled.
  [[nodiscard]] std::optional<uint32_t> lead_of(const StepSeries& series) const;
  // The other threads of its process, and those of its workers.
  [[nodiscard]] std::vector<uint32_t> helpers_of(uint32_t lead) const;

  Profile profile;  // Without entries.
  StackFacts facts{profile};
  std::vector<uint64_t> last_marks_ns;
  std::vector<bool> names_long_work;  // By function.
  std::map<uint32_t, ThreadLog> threads;

 private:
  void add(uint64_t time_ns, const Entry& entry);
};

struct Hang;

// The rules of find_hang().
[[nodiscard]] std::optional<Hang> judge_stall(const StallLog& log);

}  // namespace sprof::report
