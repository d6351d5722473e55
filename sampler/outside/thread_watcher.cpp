#include "sampler/outside/thread_watcher.h"

#include <bit>
#include <random>
#include <set>

#include "base/clock.h"
#include "base/error.h"
#include "recording/markers.h"
#include "sampler/outside/permissions.h"
#include "sampler/outside/remote_memory.h"
#include "sampler/outside/thread_stop.h"
#include "sampler/outside/wait_reason.h"

namespace sprof::sampler {
namespace {

using recording::SampleKind;

// Looking more often than this costs much and finds little more.
constexpr uint64_t kShortestLookPeriodNs = 2 * kNsPerMs;
constexpr uint64_t kSamplePatienceNs = 20 * kNsPerMs;
constexpr uint64_t kSnapshotPatienceNs = kNsPerSecond;

StackReader& stack_reader() {
  // Not value-initialized, which would make all of its buffers resident.
  static const std::unique_ptr<StackReader> reader(new StackReader);
  return *reader;
}

// At random, so that looks cannot fall into step with the job.
uint64_t jittered(uint64_t ns) {
  static std::minstd_rand random(static_cast<unsigned>(monotonic_ns()));
  return ns * 3 / 4 + std::uniform_int_distribution<uint64_t>(0, ns)(random);
}

uint64_t look_period_ns(const SamplingPlan& plan) {
  return plan.attached ? plan.period_ns : std::max(plan.period_ns, kShortestLookPeriodNs);
}

// When attached, samples are weighted by the counter and leave nothing over.
uint64_t sleep_cost_ns(const SamplingPlan& plan) { return plan.attached ? 0 : plan.sleep_cost_ns; }

}  // namespace

ThreadWatcher::ThreadWatcher(ProfileSink& sink, ProcessRecord& process, const SamplingPlan& plan)
    : sink_(sink), process_(process), plan_(plan) {
  const auto status = read_status(process.pid());
  if (!status) return;
  in_other_namespace_ = status->inner_tid != process.pid();
  process_.set_inner_pid(static_cast<uint32_t>(status->inner_tid));
  std::ignore = process_.thread(static_cast<uint32_t>(status->inner_tid), status->name);
  watch(process.pid(), static_cast<uint32_t>(status->inner_tid), std::nullopt);
}

void ThreadWatcher::add_thread(uint32_t inner_tid, uint64_t start_ns, uint64_t pthread,
                               uint64_t stack_top, uint64_t region_address) {
  const auto known = threads_.find(inner_tid);
  Watched& thread =
      known != threads_.end() ? known->second : watch(outer_tid(inner_tid), inner_tid, start_ns);
  thread.handle = {thread.handle.tid, inner_tid, pthread, stack_top, region_address};
}

void ThreadWatcher::end_thread(uint32_t inner_tid, uint64_t end_ns,
                               std::optional<uint64_t> running_ns) {
  if (threads_.erase(inner_tid) != 0) {
    process_.wall(inner_tid).finish(end_ns, running_ns, process_.wall_emitter(inner_tid, end_ns));
  }
  process_.end_thread(inner_tid);
}

void ThreadWatcher::list_threads() {
  std::set<int> known;
  for (const auto& [inner_tid, thread] : threads_) known.insert(thread.handle.tid);
  for (const int tid : sampler::list_threads(process_.pid())) {
    const auto status = known.count(tid) == 0 ? read_status(tid) : std::nullopt;
    if (!status || status->state == 'Z') continue;
    std::ignore = process_.thread(static_cast<uint32_t>(status->inner_tid), status->name);
    watch(tid, static_cast<uint32_t>(status->inner_tid), std::nullopt);
  }
}

void ThreadWatcher::forget_program() {
  next_refresh_ns_ = 0;
  std::vector<uint32_t> ended;
  for (auto& [inner_tid, thread] : threads_) {
    thread.handle = {thread.handle.tid, inner_tid};
    if (thread.handle.tid != process_.pid()) ended.push_back(inner_tid);
  }
  for (const uint32_t inner_tid : ended) end_thread(inner_tid, monotonic_ns(), std::nullopt);
  if (ended.empty()) return;
  // If another thread called exec, it has taken the first one's id and brought its own counters.
  for (const auto& [inner_tid, thread] : threads_) {
    process_.wall(inner_tid).finish(monotonic_ns(), std::nullopt,
                                    process_.wall_emitter(inner_tid, monotonic_ns()));
  }
  start_over();
}

void ThreadWatcher::start_over() {
  for (auto& [inner_tid, thread] : threads_) {
    process_.wall(inner_tid).start(monotonic_ns(),
                                   thread.probe.counters().value_or(SchedulerCounters{}),
                                   look_period_ns(plan_), sleep_cost_ns(plan_));
  }
}

ThreadWatcher::Watched& ThreadWatcher::watch(int tid, uint32_t inner_tid,
                                             std::optional<uint64_t> start_ns) {
  Watched& thread =
      threads_
          .insert_or_assign(inner_tid, Watched{ThreadProbe(process_.pid(), tid), {tid, inner_tid}})
          .first->second;
  if (!start_ns) {
    // The kernel's own figure is coarse, but knows of a thread that has been blocked from the
    // start.
    const SchedulerCounters counters = thread.probe.counters().value_or(SchedulerCounters{});
    start_ns = std::min(monotonic_ns() - counters.running_ns - counters.runnable_ns,
                        thread.probe.started_by_ns().value_or(~0ULL));
  }
  process_.wall(inner_tid).start(*start_ns, {}, look_period_ns(plan_), sleep_cost_ns(plan_));
  next_due_ns_ = 0;
  return thread;
}

int ThreadWatcher::outer_tid(uint32_t inner_tid) const {
  if (!in_other_namespace_) return static_cast<int>(inner_tid);
  const std::vector<int> tids = sampler::list_threads(process_.pid());
  for (auto tid = tids.rbegin(); tid != tids.rend(); ++tid) {
    const auto status = read_status(*tid);
    if (status && status->inner_tid == static_cast<int>(inner_tid)) return *tid;
  }
  return 0;
}

uint64_t ThreadWatcher::look(ProgramImage& image, bool has_agent, LookBudget& budget) {
  has_agent_ = has_agent;
  const uint64_t now_ns = monotonic_ns();
  if (now_ns < next_due_ns_ && !process_.has_woken_threads()) return next_due_ns_;
  for (const uint32_t inner_tid : process_.take_woken_threads()) {
    if (const auto thread = threads_.find(inner_tid); thread != threads_.end())
      thread->second.due_ns = 0;
  }

  // All threads get one deadline for each length of pause, which lets us wake less often.
  const uint64_t period_ns = look_period_ns(plan_);
  const uint64_t soon_ns = now_ns + jittered(period_ns) - period_ns / 4;
  next_due_ns_ = ~0ULL;
  std::vector<uint32_t> gone;
  for (auto& [inner_tid, thread] : threads_) {
    if (thread.due_ns <= now_ns) {
      if (!look_at(thread, image, budget)) {
        // The agent tells exactly when its threads end.
        if (!has_agent) gone.push_back(inner_tid);
        thread.due_ns = ~0ULL;
        continue;
      }
      WallAccount& wall = process_.wall(inner_tid);
      if (is_on_budget(thread)) wall.set_look_period(budget.slowed(period_ns));
      const uint64_t pause_ns = plan_.attached && !wall.is_blocked() ? period_ns : wall.pause_ns();
      thread.due_ns = pause_ns < 2 * period_ns
                          ? soon_ns
                          : round_up(now_ns + pause_ns / 2, std::bit_floor(pause_ns));
    }
    next_due_ns_ = std::min(next_due_ns_, thread.due_ns);
  }
  for (const uint32_t inner_tid : gone) end_thread(inner_tid, now_ns, std::nullopt);
  return next_due_ns_;
}

// A first thread's waits are what the overview explains. When attached, looks take the CPU samples.
bool ThreadWatcher::is_on_budget(const Watched& thread) const {
  return !plan_.attached && thread.handle.tid != process_.pid();
}

bool ThreadWatcher::look_at(Watched& thread, ProgramImage& image, LookBudget& budget) {
  const uint32_t inner_tid = thread.handle.inner_tid;
  WallAccount& wall = process_.wall(inner_tid);
  wall.delays().note_preemptions(wall.delays().needs_preemptions() ? thread.probe.preemptions()
                                                                   : std::nullopt);
  std::optional<SchedulerCounters> counters = thread.probe.counters();
  if (!counters) return false;
  uint64_t now_ns = monotonic_ns();
  if (wall.in_wait(counters->switches)) {
    process_.see_same_wait(inner_tid, now_ns);
    return true;
  }

  if (is_on_budget(thread)) budget.spend(look_period_ns(plan_));
  const std::optional<BlockedAt> at = thread.probe.blocked_at();
  if (at && at->pc == 0) return thread.probe.state() != 'Z';  // It is exiting.
  now_ns = monotonic_ns();
  if (auto wait = at ? read_wait(thread, *at, *counters, image) : std::nullopt) {
    wall.see_new_wait(now_ns, *counters, std::move(*wait),
                      process_.wall_emitter(inner_tid, now_ns));
    return true;
  }
  if (thread.probe.refused()) {
    sink_.notice("some waits have no stacks: " + explain_refusal(process_.pid()));
  }
  wall.see_running(now_ns, *counters, process_.wall_emitter(inner_tid, now_ns));
  // The weight is the time that the thread has run since its last sample.
  const int64_t owed_ns = wall.running_owed_ns();
  if (plan_.attached && !at && owed_ns >= static_cast<int64_t>(plan_.period_ns / 4)) {
    sample_running(thread, static_cast<uint64_t>(owed_ns), kSamplePatienceNs, image);
  }
  return true;
}

std::optional<std::shared_ptr<const Wait>> ThreadWatcher::read_wait(Watched& thread,
                                                                    const BlockedAt& at,
                                                                    SchedulerCounters& counters,
                                                                    ProgramImage& image) {
  Registers registers;
  registers.values[Registers::kSp] = at.sp;
  registers.values[Registers::kPc] = at.pc;
  for (bool is_retry = false;; is_retry = true) {
    const RawStack raw = stack_reader().read(thread.handle, registers, image);
    ObservedWait wait;
    note_region_and_pause(thread.handle, wait);
    const std::optional<SchedulerCounters> after = thread.probe.counters();
    if (!after || after->switches != counters.switches) return std::nullopt;
    counters = *after;
    if (raw.stack.bytes.empty()) return nullptr;

    stack_reader().keep_code(image, process_.directory());
    process_.set_python_name(thread.handle.inner_tid, thread.handle.python_name);
    wait.stack = sink_.hold(raw, image);
    if (!sink_.stack_root_sp() && !is_retry && monotonic_ns() >= next_refresh_ns_) {
      refresh(image);
      continue;
    }
    learn_stack_top(thread);
    wait.reason = wait_reason(thread.handle.tid, at, thread.probe.state(), stack_reader().gil());
    wait.holds_gil = raw.holds_gil;
    wait.awaits = read_awaits(stack_reader(), thread.handle, wait.stack, wait.reason, image,
                              process_.directory());
    return std::make_shared<const ObservedWait>(std::move(wait));
  }
}

void ThreadWatcher::note_region_and_pause(const ThreadHandle& thread, ObservedWait& wait) const {
  const RegionReader* regions = process_.regions();
  if (regions == nullptr) return;
  const uint64_t now_ns = monotonic_ns();
  wait.paused = {now_ns, regions->pause_clock().read_ns(now_ns),
                 regions->pause_clock().is_paused()};
  if (!regions->has_regions()) return;
  wait.region = regions->text_of(
      RemoteMemory(thread.tid).read<agent::RegionId>(thread.region_address).value_or(0));
}

bool ThreadWatcher::sample_running(Watched& thread, uint64_t weight_ns, uint64_t patience_ns,
                                   ProgramImage& image) {
  if (next_refresh_ns_ == 0) refresh(image);
  RawStack raw;
  uint64_t stopped_ns = 0;
  {
    const ThreadStop stop(thread.handle.tid, patience_ns);
    if (stop.error() == EPERM && thread.probe.state() == 'R') {
      sink_.notice("some running threads cannot be sampled: " + explain_refusal(thread.handle.tid));
    }
    if (!stop.registers()) return false;
    stopped_ns = monotonic_ns();
    raw = stack_reader().read(thread.handle, *stop.registers(), image);
    raw.in_kernel = stop.in_system_call();
  }
  sink_.statistics().agent_ns += monotonic_ns() - stopped_ns;
  stack_reader().keep_code(image, process_.directory());
  process_.set_python_name(thread.handle.inner_tid, thread.handle.python_name);
  if (monotonic_ns() >= next_refresh_ns_ && !sink_.reaches_root(raw, image)) refresh(image);
  process_.add_cpu_sample(
      thread.handle.inner_tid, {},
      {stopped_ns, 0, raw.in_kernel ? SampleKind::kSystemCpu : SampleKind::kUserCpu, weight_ns},
      raw, image);
  learn_stack_top(thread);
  return true;
}

// A stack that cannot be unwound suggests a library, or a program, that we do not know yet.
void ThreadWatcher::refresh(ProgramImage& image) {
  constexpr uint64_t kTimePerRefreshTime = 50;
  const uint64_t start_ns = monotonic_ns();
  const uint64_t runtime_before = image.interpreter.runtime;
  const std::optional<python::Interpreter> found =
      image.load_from_outside(sink_.modules(), has_agent_);
  if (found) process_.set_interpreter(*found);
  if (!has_agent_) {
    process_.describe_from_outside();
    for (auto& [inner_tid, thread] : threads_) {
      if (image.interpreter.runtime != runtime_before)
        thread.handle = {thread.handle.tid, inner_tid};
    }
  }
  next_refresh_ns_ =
      start_ns + kTimePerRefreshTime * std::min(monotonic_ns() - start_ns, 10 * kNsPerMs);
}

void ThreadWatcher::learn_stack_top(Watched& thread) {
  constexpr uint64_t kRootFrameSize = 256;
  if (has_agent_) return;
  const std::optional<uint64_t> root_sp = sink_.stack_root_sp();
  thread.handle.stack_top = root_sp ? *root_sp + kRootFrameSize : 0;
  if (!root_sp) thread.handle.pthread = 0;
}

void ThreadWatcher::snapshot(ProgramImage& image) {
  constexpr int kAttempts = 5;
  refresh(image);
  for (auto& [inner_tid, thread] : threads_) {
    ThreadStop::release_latecomers();
    bool recorded = false;
    for (int attempt = 0; attempt < kAttempts && !recorded; ++attempt) {
      std::optional<SchedulerCounters> counters = thread.probe.counters();
      const std::optional<BlockedAt> at = thread.probe.blocked_at();
      if (!counters) break;
      if (!at) {
        recorded = sample_running(thread, plan_.period_ns, kSnapshotPatienceNs, image);
      } else if (const auto wait = read_wait(thread, *at, *counters, image)) {
        process_.wall_emitter(inner_tid, monotonic_ns())(SampleKind::kBlocked, wait->get(), 1);
        recorded = true;
      }
    }
    if (!recorded)
      process_.wall_emitter(inner_tid, monotonic_ns())(SampleKind::kUnsampledWall, nullptr, 1);
  }
}

void ThreadWatcher::finish(uint64_t end_ns) {
  while (!threads_.empty()) {
    const auto& [inner_tid, thread] = *threads_.begin();
    // A process's first thread keeps its counters until the process is reaped.
    const std::optional<SchedulerCounters> counters = thread.probe.counters();
    end_thread(inner_tid, end_ns, counters ? std::optional(counters->running_ns) : std::nullopt);
  }
}

}  // namespace sprof::sampler
