#include "sampler/agent/thread_sampler.h"

#include <pthread.h>
#include <sys/resource.h>

#include <utility>

#include "base/clock.h"
#include "base/hash.h"
#include "sampler/agent/channel.h"
#include "sampler/agent/fork_gate.h"
#include "sampler/agent/regions.h"
#include "sampler/agent/system.h"
#include "sampler/perf_attributes.h"

namespace sprof::agent {
namespace {

constexpr size_t kKernelChainPages = 4;
// The first period repeats while the thread is in the kernel, so a tiny one would be a storm.
constexpr uint64_t kShortestFirstPeriodNs = 50 * kNsPerUs;

constinit std::atomic<uint64_t> g_user_phase = 0;
constinit std::atomic<uint64_t> g_tick_phase = 0;

// Steps by the golden ratio, which covers [0, 1) more evenly than random draws would.
double next_phase(std::atomic<uint64_t>& sequence) {
  const uint64_t value = sequence.fetch_add(0x9e3779b97f4a7c15ULL, std::memory_order_relaxed);
  return static_cast<double>(value >> 11) * 0x1p-53;
}

uint64_t thread_cpu_ns() { return read_clock_ns(CLOCK_THREAD_CPUTIME_ID); }

rusage thread_usage() {
  rusage usage{};
  system_call(SYS_getrusage, RUSAGE_THREAD, &usage);
  return usage;
}

uint64_t context_switches() {
  const rusage usage = thread_usage();
  return static_cast<uint64_t>(usage.ru_nvcsw + usage.ru_nivcsw);
}

}  // namespace

void seed_phases() noexcept {
  const uint64_t now = monotonic_ns();
  g_user_phase.store(hash_bytes(bytes_of(now), 1));
  g_tick_phase.store(hash_bytes(bytes_of(now), 2));
}

void ThreadSampler::start(MemoryRange stack) noexcept {
  const Config& config = g_channel.config();
  thread_ = {system_call(SYS_gettid), ::pthread_self(), stack};
  ThreadStartMessage message{};
  message.timer_error = timer_.create(thread_.tid);
  const bool wants_event = config.counts_event != 0 || config.source == Source::kPerf;
  const bool may_open = wants_event && g_fork_gate.enter();
  if (config.counts_event != 0) {
    message.event_error = counted_event_.open(
        counted_event_attributes(config.event, config.period_ns), 1, thread_.tid);
  } else if (may_open) {
    // A random first period gives a thread that ends early its fair chance of a sample.
    first_period_ns_ = std::max(
        kShortestFirstPeriodNs,
        static_cast<uint64_t>(next_phase(g_user_phase) * static_cast<double>(config.period_ns)));
    message.perf_error = user_time_.open(user_time_attributes(first_period_ns_), 0, thread_.tid);
    first_overflow_ns_ = thread_cpu_ns() + first_period_ns_;
  }
  if (may_open) g_fork_gate.leave();
  may_open_kernel_chains_ = config.kernel_frames != 0;
  start_timer();

  message.time_ns = monotonic_ns();
  message.pthread = thread_.pthread;
  message.stack_top = stack.address + stack.size;
  message.region_address = region_address_of(thread_.pthread);
  message.tid = static_cast<uint32_t>(thread_.tid);
  message.name = own_thread_name();
  g_channel.send(MessageType::kThreadStart, {bytes_of(message)});
}

void ThreadSampler::restart_after_fork() noexcept {
  timer_ = {};
  user_time_ = kernel_chains_ = counted_event_ = {};
  perf_cost_ = {};
  deferred_weights_ = {};
  last_overflow_ns_ = 0;
  charged_events_ = 0;
  if (g_channel.active()) start(thread_.stack);
}

void ThreadSampler::stop() noexcept {
  stop_sources();
  const ThreadEndMessage message{monotonic_ns(), thread_cpu_ns(),
                                 static_cast<uint32_t>(thread_.tid)};
  g_channel.send(MessageType::kThreadEnd, {bytes_of(message)});
}

void ThreadSampler::start_timer() noexcept {
  const TickSettings settings{g_channel.config().period_ns, scheduler_tick_ns(),
                              next_phase(g_tick_phase), g_channel.config().sleep_cost_ns};
  if (user_time_.is_open()) {
    system_time_.start(settings, CpuTimer::read_clocks(false));
    ceiling_.start(thread_cpu_ns(), settings.period_ns, settings.tick_ns);
    timer_.arm(system_time_.next_signal_ns());
  } else {
    all_time_.start(settings, CpuTimer::read_clocks(true));
    timer_.arm(all_time_.next_signal_ns());
  }
}

void ThreadSampler::move_to_timer() noexcept {
  user_time_.close();
  start_timer();
  g_channel.control().threads_moved_to_timer.fetch_add(1, std::memory_order_relaxed);
}

void ThreadSampler::stop_sources() noexcept {
  timer_.destroy();
  user_time_.close();
  kernel_chains_.close();
  counted_event_.close();
}

void ThreadSampler::on_signal(const siginfo_t& signal, const ucontext_t& context) noexcept {
  if (!g_channel.active()) return stop_sources();
  const uint64_t start_ns = monotonic_ns();
  const Registers registers = Registers::from_context(context.uc_mcontext);
  meter_.begin(start_ns);
  if (CpuTimer::raised(signal)) {
    on_tick(registers);
  } else if (user_time_.is_open()) {
    on_user_time(registers, start_ns);
  } else {
    on_counted_event(registers);
  }
  const uint64_t cost_ns = meter_.end();
  duty_limit_.charge(cost_ns);
  g_channel.control().handler_ns.fetch_add(cost_ns, std::memory_order_relaxed);
}

void ThreadSampler::on_tick(const Registers& registers) noexcept {
  TickCharge charge;
  if (user_time_.is_open()) {
    charge = system_time_.on_signal(CpuTimer::read_clocks(false));
    ceiling_.charge(charge.sample_ns + charge.blocked_ns);
    if (!system_time_.watches_every_tick()) timer_.arm(system_time_.next_signal_ns());
  } else {
    CpuClocks clocks = CpuTimer::read_clocks(true);
    if (all_time_.needs_sleeps()) clocks.sleeps = static_cast<uint64_t>(thread_usage().ru_nvcsw);
    charge = all_time_.on_signal(clocks, registers.after_system_call());
    timer_.arm(all_time_.next_signal_ns());
  }
  if (charge.blocked_ns != 0) {
    capture({SampleCause::kSignalBlocked, charge.blocked_ns, registers});
  }
  if (charge.sample_ns != 0) {
    std::array<uint64_t, kMaxKernelFrames> chain;
    const size_t length = charge.in_kernel ? kernel_chains_.find_kernel_chain(registers, chain) : 0;
    const SampleCause cause = charge.in_kernel ? SampleCause::kSystemTime : SampleCause::kUserTime;
    capture({cause, charge.sample_ns, registers, {chain.data(), length}});
  }
  follow_kernel_share(user_time_.is_open() ? system_time_.progress() : all_time_.progress());
}

// The event interrupts the thread in user mode too, so it runs only while it has much to show.
void ThreadSampler::follow_kernel_share(const TickProgress& progress) noexcept {
  constexpr double kNegligibleShare = 0.005;
  if (kernel_chains_.is_open()) {
    if (progress.recent_system_share() < kNegligibleShare) kernel_chains_.close();
  } else if (may_open_kernel_chains_ && progress.is_kernel_heavy() && g_fork_gate.try_enter()) {
    const perf_event_attr attributes = kernel_chain_attributes(g_channel.config().period_ns);
    may_open_kernel_chains_ = kernel_chains_.open(attributes, kKernelChainPages, 0) == 0;
    g_fork_gate.leave();
  }
}

void ThreadSampler::on_user_time(const Registers& registers, uint64_t now_ns) noexcept {
  const Config& config = g_channel.config();
  const uint64_t period_ns = config.period_ns;
  if (first_overflow_ns_ != 0) {
    // If this is a repeat, the first overflow fell in the kernel, which the timer accounts for.
    const bool is_first = thread_cpu_ns() < first_overflow_ns_ + first_period_ns_ / 2;
    if (g_fork_gate.try_enter()) {
      first_overflow_ns_ = 0;
      user_time_.close();
      if (user_time_.open(user_time_attributes(period_ns), 1, thread_.tid) != 0) move_to_timer();
      g_fork_gate.leave();
    }
    if (!is_first) return;
  } else if (const uint64_t overflow_ns = user_time_.newest_value();
             overflow_ns == std::exchange(last_overflow_ns_, overflow_ns)) {
    return;  // From the first period's event, whose last signal was still on its way.
  } else if (config.may_move_to_timer != 0 &&
             (perf_cost_.signals_are_slow(now_ns - overflow_ns, system_time_.signals_per_period(),
                                          period_ns) ||
              perf_cost_.switches_too_often(context_switches(), thread_cpu_ns()))) {
    move_to_timer();
  }
  if (ceiling_.needs_clock()) ceiling_.check(thread_cpu_ns());
  if (ceiling_.admit(period_ns)) capture({SampleCause::kUserTime, period_ns, registers});
}

// A sample that the thread cannot afford passes its weight to the next one of its kind.
void ThreadSampler::capture(CaptureRequest request) noexcept {
  if (request.cause != SampleCause::kEvent) duty_limit_.note_cpu_time(request.weight);
  if (g_channel.control().paused.load(std::memory_order_relaxed) != 0) return;
  uint64_t& deferred = deferred_weights_[static_cast<size_t>(request.cause)];
  deferred += request.weight;
  if (!duty_limit_.allows()) {
    g_channel.control().samples_deferred.fetch_add(1, std::memory_order_relaxed);
    return;
  }
  request.weight = std::exchange(deferred, 0);
  capturer_.capture(thread_, request);
}

void ThreadSampler::on_counted_event(const Registers& registers) noexcept {
  const uint64_t count = counted_event_.newest_value();
  if (count <= charged_events_) return;
  capture({SampleCause::kEvent, count - charged_events_, registers});
  charged_events_ = count;
}

}  // namespace sprof::agent
