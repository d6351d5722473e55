#include "gpu/worker.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "base/clock.h"
#include "gpu/activity.h"
#include "gpu/callbacks.h"
#include "gpu/cupti_api.h"
#include "gpu/devices.h"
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

// One thread raises it and another waits for it, by the monotonic clock.
class Flag {
 public:
  void raise() {
    if (raised_.exchange(1) == 0) call(FUTEX_WAKE_PRIVATE, 1, nullptr);
  }

  // Returns whether it was raised, and lowers it.
  bool wait_until(uint64_t deadline_ns) {
    const timespec deadline = to_timespec(deadline_ns);
    while (raised_.exchange(0) == 0) {
      if (monotonic_ns() >= deadline_ns) return false;
      call(FUTEX_WAIT_BITSET_PRIVATE, 0, &deadline);
    }
    return true;
  }

 private:
  void call(int operation, uint32_t value, const timespec* deadline) {
    const int saved_errno = errno;
    ::syscall(SYS_futex, &raised_, operation, value, deadline, nullptr, FUTEX_BITSET_MATCH_ANY);
    errno = saved_errno;
  }

  std::atomic<uint32_t> raised_ = 0;
};

constinit Flag g_work;
constinit Flag g_done;
constinit std::atomic<Ending> g_ending = Ending::kNone;
constinit std::atomic<bool> g_has_worker = false;

void flush(bool forced) {
  if (g_settings.times_kernels) flush_activity(forced);
}

void tick(uint64_t count, uint64_t length_ns) {
  announce_noted_devices();
  // The recorder pauses a process while it waits for its last records.
  if (count % kTicksPerFlush == 1 || agent_link().state() == agent::LinkState::kPaused)
    flush(false);
  g_launch_sampler.retune(to_seconds(length_ns));
  if (count % kTicksPerDrain == 0) drain_pc_samples();
}

// The recording is over, and the job runs on: it should pay no more. PC sampling is left to fill
// its buffer, as stopping it with kernels in flight has hung jobs.
void withdraw() {
  disable_launch_callbacks();
  if (g_settings.times_kernels && !records_were_taken_over()) disable_tracing();
}

void finish() {
  announce_noted_devices();
  flush(false);
  finish_pc_sampling(traced_kernel_ns());
  flush(true);
}

// The kernels that a block has launched may still be running.
void finish_block() {
  const uint64_t deadline_ns = monotonic_ns() + kLastKernelsPatienceNs;
  disable_launch_callbacks();
  for (flush(false); g_settings.times_kernels && awaits_records() && monotonic_ns() < deadline_ns;
       flush(false)) {
    g_work.wait_until(monotonic_ns() + 5 * kNsPerMs);
  }
  withdraw();
  finish();
  send(FinishedMessage{});
}

void* run(void* /*unused*/) {
  ::pthread_setname_np(::pthread_self(), "sprof-gpu");
  let_this_thread_wait();
  uint64_t ticks = 0;
  for (uint64_t ticked_ns = monotonic_ns();;) {
    g_work.wait_until(ticked_ns + kTickNs);
    if (!g_api.usable.load()) break;
    if (agent_link().state() == agent::LinkState::kStopped) {
      withdraw();
      break;
    }
    if (const Ending ending = g_ending.load(); ending != Ending::kNone) {
      ending == Ending::kOfBlock ? finish_block() : finish();
      break;
    }
    read_buffers();
    if (const uint64_t now_ns = monotonic_ns(); now_ns >= ticked_ns + kTickNs) {
      tick(++ticks, now_ns - ticked_ns);
      ticked_ns = now_ns;
    }
  }
  g_done.raise();
  return nullptr;
}

}  // namespace

bool start_worker() noexcept {
  g_ending.store(Ending::kNone);
  // The job's signals must go to the job's threads.
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread{};
  const bool started = ::pthread_create(&thread, nullptr, run, nullptr) == 0;
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (started) ::pthread_detach(thread);
  g_has_worker.store(started);
  return started;
}

void wake_worker() noexcept { g_work.raise(); }

bool finish_worker(Ending ending) noexcept {
  if (!g_has_worker.exchange(false)) return true;
  g_ending.store(ending);
  g_work.raise();
  const bool is_done = g_done.wait_until(monotonic_ns() + kExitDeadlineNs);
  if (!is_done) report(Problem::kExitTimedOut);
  return is_done;
}

}  // namespace sprof::gpu
