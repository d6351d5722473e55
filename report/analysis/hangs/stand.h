#pragma once

#include "base/clock.h"
#include "report/analysis/hangs/loop_body.h"

namespace sprof::report {

// No shorter stay at one place counts.
constexpr uint64_t kShortestStandNs = 3 * kNsPerSecond;

// Where the thread with a process's steps has been since they stopped.
struct Stand {
  enum class Kind : uint8_t {
    kStands,
    kStopped,  // By a signal or a debugger.
    kGone,     // It ended without having stood anywhere.
    kMovesOn,  // Or else it has paused the recording, or waits for the terminal.
  };

  const StepSeries* series = nullptr;
  uint32_t thread = 0;
  Kind kind = Kind::kGone;
  TimeSpan span{0, 0};
  bool has_ended = false;  // Before its recording did.

  // The rest is for kStands.
  uint32_t stack = 0;    // The one with most time.
  uint64_t held_ns = 0;  // The span, less any time for which it was stopped or paused.
  bool is_blocked = false;
  bool in_collective = false;
  bool awaits_gpu = false;
  bool awaits_batch = false;  // From a DataLoader's workers.
  bool in_loop = false;
  bool is_usual_place = false;          // Typical steps come here too.
  bool was_slow_here = false;           // An earlier step was, and went on.
  bool does_long_work = false;          // Such as saving or evaluating.
  bool has_nobody_to_wait_for = false;  // It waits for a lock, and so do its helpers.
  uint32_t workers_stack = 0;           // If it waits for a batch: where that is being made.
};

// Nothing if the process has no samples.
[[nodiscard]] std::optional<Stand> find_stand(const StallLog& log, const StepSeries& series,
                                              SourceText& source);

// The name of the wait or marker at its leaf. Empty for a stack that ends in code.
[[nodiscard]] std::string_view leaf_marker(const Profile& profile, uint32_t stack);

}  // namespace sprof::report
