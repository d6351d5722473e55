#include "gpu/worker.h"

#include <pthread.h>

#include <csignal>

#include "base/clock.h"
#include "gpu/activity.h"
#include "gpu/callbacks.h"
#include "gpu/cupti_api.h"
#include "gpu/devices.h"
#include "gpu/flag.h"
#include "gpu/outbox.h"
#include "gpu/pc_sampling.h"
#include "gpu/settings.h"

namespace sprof::gpu {
namespace {

constexpr uint64_t kTickNs = 250 * kNsPerMs;
constexpr uint64_t kTicksPerDrain = 2;
constexpr uint64_t kTicksPerFlush = 4;
constexpr uint64_t kExitDeadlineNs = 3 * kNsPerSecond;
constexpr uint64_t kLastKernelsPatienceNs = 2 * kNsPerSecond;

constinit Flag g_work;
constinit Flag g_done(true);  // Raised while there is no worker.
constinit std::atomic<Ending> g_ending = Ending::kNone;
constinit std::atomic<bool> g_has_timed_out = false;

void flush(Flush how) {
  if (g_settings.times_kernels) flush_activity(how);
}

void tick(uint64_t count, uint64_t length_ns) {
  // The recorder pauses a process while it waits for its last records.
  if (count % kTicksPerFlush == 1 || agent_link().state() == agent::LinkState::kPaused)
    flush(Flush::kFinished);
  g_launch_sampler.retune(to_seconds(length_ns));
  if (count % kTicksPerDrain == 0) drain_pc_samples(traced_kernel_ns());
}

// We start while CUDA initializes. Until then it takes no call, and has nothing to tell.
bool meet_driver() {
  constexpr uint64_t kEagerNs = 10 * kNsPerSecond;
  const uint64_t start_ns = monotonic_ns();
  while (!learn_devices()) {
    if (g_ending.load() != Ending::kNone) return false;
    const uint64_t now_ns = monotonic_ns();
    g_work.wait_until(now_ns + (now_ns < start_ns + kEagerNs ? 5 * kNsPerMs : kTickNs));
    g_work.lower();
  }
  // Otherwise what CUPTI does on this thread could invalidate a graph that the job is capturing.
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  if (g_api.exchange_capture_mode != nullptr) g_api.exchange_capture_mode(&mode);
  return true;
}

// Until the recording or the process ends, or CUPTI does.
void collect() {
  uint64_t ticks = 0;
  for (uint64_t ticked_ns = monotonic_ns();;) {
    if (!g_api.usable.load() || g_ending.load() != Ending::kNone ||
        agent_link().state() == agent::LinkState::kStopped) {
      return;
    }
    announce_noted_devices();
    read_buffers();
    if (const uint64_t now_ns = monotonic_ns(); now_ns >= ticked_ns + kTickNs) {
      tick(++ticks, now_ns - ticked_ns);
      ticked_ns = now_ns;
    }
    g_work.wait_until(ticked_ns + kTickNs);
    g_work.lower();
  }
}

// The recording is over, and the job runs on: it should pay no more.
void wait_for_sampling_to_stop() {
  while (has_pc_sampling() && g_api.usable.load() && g_ending.load() == Ending::kNone) {
    stop_pc_sampling_soon();
    g_work.wait_until(monotonic_ns() + kTickNs);
    g_work.lower();
  }
}

// Returns whether all that was launched before `end_ns` has been heard of.
bool wait_for_last_kernels(uint64_t end_ns) {
  while (g_settings.times_kernels && can_flush() && g_api.usable.load()) {
    if (!awaits_records(end_ns)) return true;
    if (monotonic_ns() > end_ns + kLastKernelsPatienceNs) break;
    const timespec pause = to_timespec(5 * kNsPerMs);
    ::nanosleep(&pause, nullptr);
    flush(Flush::kFinished);
  }
  return false;
}

void finish() {
  disable_launch_callbacks();
  if (g_ending.load() == Ending::kNone) wait_for_sampling_to_stop();
  const uint64_t end_ns = monotonic_ns();
  const Ending ending = g_ending.load();
  const bool hands_over = ending == Ending::kHandOver;
  if (hands_over) report(Problem::kHandedOver);
  announce_noted_devices();
  flush(Flush::kFinished);
  const bool has_all = (hands_over || ending == Ending::kOfBlock) && wait_for_last_kernels(end_ns);
  // Stopping it with kernels in flight could hang a job that has more to do.
  const bool may_be_busy = ending != Ending::kOfProcess && has_pc_sampling() &&
                           !(g_settings.times_kernels && g_api.usable.load() && is_all_work_done());
  if (!may_be_busy) finish_pc_sampling(traced_kernel_ns());
  if (ending != Ending::kOfProcess && g_settings.times_kernels) disable_tracing();
  // What other threads have launched since is no part of the recording.
  if (has_all) discard_records();
  if (hands_over && g_api.usable.load() && !can_flush()) recall_buffers();
  flush(Flush::kAll);
  discard_records();
  send(FinishedMessage{!hands_over && g_settings.times_kernels && g_api.usable.load() &&
                       (has_all || has_all_records())});
}

void leave_cupti() {
  // At exit, other handlers may have torn down what unsubscribing needs.
  if (g_ending.load() == Ending::kOfProcess) g_api.usable.store(false);
  // A CUPTI that cannot be stopped keeps a buffer of ours until another client comes.
  if (can_flush()) unsubscribe();
}

void* run(void* /*unused*/) {
  ::pthread_setname_np(::pthread_self(), "sprof-gpu");
  let_this_thread_wait();
  if (meet_driver()) {
    collect();
    finish();
  }
  leave_cupti();
  g_done.raise();
  return nullptr;
}

}  // namespace

bool start_worker() noexcept {
  g_ending.store(Ending::kNone);
  g_done.lower();
  // The job's signals must go to the job's threads.
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread{};
  const bool started = ::pthread_create(&thread, nullptr, run, nullptr) == 0;
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (started) ::pthread_detach(thread);
  if (!started) g_done.raise();
  return started;
}

bool worker_is_stuck() noexcept { return g_has_timed_out.load(); }

void wake_worker() noexcept { g_work.raise(); }

bool finish_worker(Ending ending) noexcept {
  if (g_has_timed_out.load()) return false;
  Ending none = Ending::kNone;
  g_ending.compare_exchange_strong(none, ending);
  g_work.raise();
  if (g_done.wait_until(monotonic_ns() + kExitDeadlineNs)) return true;
  g_has_timed_out.store(true);
  report(Problem::kExitTimedOut);
  send(FinishedMessage{0});
  if (ending == Ending::kHandOver) unsubscribe();
  // If our thread ever comes back, it must not disturb the next client.
  g_api.usable.store(false);
  return false;
}

}  // namespace sprof::gpu
