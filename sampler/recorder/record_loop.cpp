#include "sampler/recorder/record_loop.h"

#include <malloc.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <algorithm>

#include "base/clock.h"
#include "base/files.h"
#include "sampler/procfs/cgroups.h"

namespace sprof::sampler {
namespace {

constexpr uint64_t kShortestPauseNs = 2 * kNsPerMs;
constexpr uint64_t kPauseAfterNewProcessNs = 8 * kNsPerMs;
constexpr uint64_t kSettlementIntervalNs = 400 * kNsPerMs;
constexpr uint64_t kFlushIntervalNs = 2 * kSettlementIntervalNs;
constexpr uint64_t kHeldUpNs = 30 * kNsPerMs;

// Looks must come at the instants that were drawn, and not when the job next gives up a core. From
// Linux 6.12 a thread that asks for short turns gets them sooner; its share stays the same.
void wake_punctually() {
  struct {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime_ns, deadline_ns, period_ns;
  } attributes{};
  ::prctl(PR_SET_TIMERSLACK, 1UL);
  if (::syscall(SYS_sched_getattr, 0, &attributes, sizeof(attributes), 0) != 0 ||
      attributes.policy != SCHED_OTHER) {
    return;
  }
  attributes.runtime_ns = 100 * kNsPerUs;
  ::syscall(SYS_sched_setattr, 0, &attributes, 0);
}

// Short enough that a ring can take what all cores might sample meanwhile.
uint64_t longest_pause_ns(uint64_t period_ns) {
  constexpr uint64_t kTypicalSampleSize = 32 * kKiB;
  const auto cores = static_cast<uint64_t>(std::max(::sysconf(_SC_NPROCESSORS_ONLN), 1L));
  return std::clamp(agent::kRingSize / kTypicalSampleSize * period_ns / cores, 10 * kNsPerMs,
                    150 * kNsPerMs);
}

// ru_maxrss would include whatever this process was before exec.
uint64_t own_peak_bytes() {
  return value_after(read_file("/proc/self/status").value_or(""), "VmHWM:") * kKiB;
}

}  // namespace

RecordLoop::RecordLoop(ProfileSink& sink, ProcessTree& tree, Window window, uint64_t period_ns,
                       AgentListener* listener, GpuSession* gpu)
    : sink_(sink),
      tree_(tree),
      listener_(listener),
      gpu_(gpu),
      window_(window),
      longest_pause_ns_(longest_pause_ns(period_ns)),
      pause_ns_(kShortestPauseNs) {
  // Left to itself, glibc soon puts large tables on the heap, which keeps each size they outgrow.
  ::mallopt(M_MMAP_THRESHOLD, 256 * kKiB);
}

void RecordLoop::run(int signal_fd, const std::function<bool()>& on_signal) {
  uint64_t next_round_ns = 0;
  uint64_t next_look_ns = window_.begin_ns;
  uint64_t next_flush_ns = window_.begin_ns + kFlushIntervalNs / 4;
  uint64_t next_settlement_ns = next_flush_ns;
  double load = 0;
  wake_punctually();
  if (monotonic_ns() >= window_.begin_ns) tree_.begin();
  while (sink_.writer().error() == 0) {
    const uint64_t deadline_ns = std::min({next_round_ns, next_look_ns, window_.end_ns});
    if (wait_until(deadline_ns, signal_fd) && on_signal()) break;
    const uint64_t now_ns = monotonic_ns();
    if (tree_.root_has_exited()) break;
    if (now_ns >= window_.begin_ns) tree_.begin();
    if (now_ns >= window_.end_ns) break;
    if (now_ns >= window_.begin_ns) tree_.look(now_ns);
    load += tree_.drain();
    // A round that is nearly due rides on this wake-up.
    if (now_ns + pause_ns_ / 4 >= next_round_ns) {
      tree_.check_for_stop(monotonic_ns() > now_ns + kHeldUpNs);
      run_round(std::exchange(load, 0));
      next_round_ns = now_ns + pause_ns_;
    }
    if (now_ns >= window_.begin_ns) next_look_ns = tree_.next_look_ns();
    if (now_ns >= std::min(next_settlement_ns, next_flush_ns)) {
      tree_.settle();
      next_settlement_ns = now_ns + kSettlementIntervalNs;
    }
    if (now_ns >= next_flush_ns) {
      tree_.record_resources();
      if (gpu_ != nullptr) gpu_->settle();
      sink_.writer().flush(statistics(tree_.observed_cpu_ns()));
      if (stall_watch_ != nullptr) stall_watch_->see(now_ns, tree_.mark_count());
      next_flush_ns = now_ns + kFlushIntervalNs;
    }
  }
  while (admit_arrivals()) {
  }
  tree_.drain();
  tree_.inspect();
  tree_.record_resources();
  tree_.end_wall_time();
  if (!tree_.has_begun() && sink_.writer().error() == 0) {
    const bool job_ended = listener_ != nullptr || tree_.root_has_exited();
    sink_.notice(std::string(job_ended ? "the job ended" : "sprof was stopped") +
                 " before --delay was over, so nothing was recorded");
  }
}

const recording::Statistics& RecordLoop::statistics(uint64_t job_cpu_ns) {
  recording::Statistics& statistics = sink_.statistics();
  const uint64_t end_ns =
      std::min<uint64_t>(monotonic_ns(), gpu_ != nullptr ? gpu_->end_ns() : ~0ULL);
  statistics.duration_ns = std::max(end_ns, window_.begin_ns) - window_.begin_ns;
  statistics.actual_cpu_ns = job_cpu_ns;
  statistics.recorder_cpu_ns = read_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
  statistics.recorder_peak_bytes = own_peak_bytes();
  return statistics;
}

bool RecordLoop::wait_until(uint64_t deadline_ns, int signal_fd) {
  targets_.assign(1, {signal_fd, POLLIN, 0});
  if (listener_ != nullptr) listener_->add_poll_targets(targets_);
  const size_t first_exit = targets_.size();
  tree_.add_poll_targets(targets_);
  const timespec timeout = to_timespec(deadline_ns - std::min(deadline_ns, monotonic_ns()));
  ::ppoll(targets_.data(), targets_.size(), &timeout, nullptr);

  if (monotonic_ns() > deadline_ns + kHeldUpNs && deadline_ns != 0) tree_.check_for_stop(true);
  const std::span<const pollfd> polled = targets_;
  tree_.note_exits(polled.subspan(first_exit));
  if (std::ranges::any_of(polled.subspan(1, first_exit - 1), &pollfd::revents)) admit_arrivals();
  return targets_.front().revents != 0;
}

bool RecordLoop::admit_arrivals() {
  if (listener_ == nullptr) return false;
  std::vector<AgentArrival> arrivals = listener_->take_arrivals();
  for (AgentArrival& arrival : arrivals) tree_.admit(std::move(arrival), *gpu_);
  return !arrivals.empty();
}

// Nothing wakes us for a sample, which would cost the job a system call, so the pause follows how
// fast the rings fill.
void RecordLoop::run_round(double load) {
  const uint64_t threads_before = sink_.statistics().threads;
  tree_.inspect();
  // Processes and threads that only we could find have no agent, and more may follow them.
  if (sink_.statistics().threads != threads_before) {
    pause_ns_ = std::min(pause_ns_, kPauseAfterNewProcessNs / 2);
  }
  const double wanted = static_cast<double>(pause_ns_) / std::max(load, 0.5);
  pause_ns_ = std::clamp(static_cast<uint64_t>(wanted), kShortestPauseNs, longest_pause_ns_);
}

}  // namespace sprof::sampler
