#include "sampler/recorder/stall_watch.h"

#include <pthread.h>

#include <algorithm>
#include <csignal>

#include "base/clock.h"

namespace sprof::sampler {
namespace {

constexpr uint64_t kFirstQuestionNs = 7 * kNsPerSecond;
// Keeps the questions within the recorder's share of a core.
constexpr uint64_t kTimePerCost = 100;

}  // namespace

void StallWatch::see(uint64_t now_ns, uint64_t marks) {
  if (marks > marks_) progressed_ns_ = now_ns;
  if (std::exchange(marks_, marks) != marks) {
    quiet_since_ns_ = now_ns;
    next_question_ns_ = marks != 0 ? now_ns + kFirstQuestionNs : ~0ULL;
  }
  if (!explain_ || has_told_) return;
  if (!answer_.valid()) {
    if (now_ns >= std::max(next_question_ns_, affordable_from_ns_)) ask(now_ns);
    return;
  }
  if (answer_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
  const std::vector<std::string> lines = answer_.get();
  affordable_from_ns_ = asked_ns_ + kTimePerCost * cost_ns_;
  // The job may have gone on meanwhile.
  if (quiet_since_ns_ > asked_ns_) return;
  for (const std::string& line : lines) tell_(line);
  has_told_ = !lines.empty();
}

bool StallWatch::has_stalled(uint64_t now_ns) const {
  // The shortest hang, less the time between flushes.
  constexpr uint64_t kLeastStallNs = 2 * kNsPerSecond;
  return progressed_ns_ != 0 && now_ns >= progressed_ns_ + kLeastStallNs;
}

void StallWatch::ask(uint64_t now_ns) {
  asked_ns_ = now_ns;
  next_question_ns_ = now_ns + (now_ns - quiet_since_ns_) / 3;
  // The thread inherits this mask, and so takes none of the recorder's signals.
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  try {
    answer_ = std::async(std::launch::async, [this] {
      std::vector<std::string> lines = explain_(path_, is_cancelled_);
      cost_ns_ = read_clock_ns(CLOCK_THREAD_CPUTIME_ID);
      return lines;
    });
  } catch (const std::system_error&) {
    // The job has used up the limit on threads, and may have fewer next time.
  }
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace sprof::sampler
