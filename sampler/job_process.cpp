#include "sampler/job_process.h"

#include <sys/syscall.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "recording/markers.h"
#include "sampler/agent_environment.h"
#include "sampler/agent_listener.h"
#include "sampler/descriptor_budget.h"

namespace sprof::sampler {
namespace {

namespace marker = recording::marker;

// A drain of more than this leaves the part of the ring that stays in the cache.
constexpr double kComfortableBytes = 512 * kKiB;
constexpr double kComfortableShare = 0.25;
// CPU time by which the loader has mapped the agent, if it is going to.
constexpr uint64_t kLoadTimeNs = 3 * kNsPerMs;
// CPU time after which an agent that is mapped but silent is given up on.
constexpr uint64_t kPatienceNs = 300 * kNsPerMs;
constexpr uint64_t kWorthANoticeNs = 50 * kNsPerMs;

}  // namespace

JobProcess::JobProcess(ProfileSink& sink, const SamplingPlan& plan, int pid, int parent_pid)
    : sink_(sink),
      plan_(plan),
      record_(sink, pid, parent_pid),
      watcher_(sink, record_, plan),
      resources_(pid),
      exit_fd_(keep_if_plentiful(UniqueFd(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0))))),
      image_(std::in_place, pid) {
  if (plan.attached) {
    record_.describe_from_outside();
    watcher_.list_threads();
  }
  if (plan.event && plan.event->in_kernel) {
    outside_events_.emplace(
        sink, record_,
        RingSampler::Settings{plan.period_ns, true, plan.event->excludes_user, plan.event->code});
  }
}

void JobProcess::adopt_agent(MappedRange shared, GpuSession& gpu) {
  drop_agent();
  if (outside_cpu_) outside_cpu_->drain();
  std::optional<uint64_t> charged = handover_cpu_ns_;
  if (charged) *charged += charged_without_agent_ns();
  outside_cpu_.reset();
  if (plan_.event && !plan_.event->in_kernel) outside_events_.reset();
  agentless_ = false;
  heard_ = true;
  image_.emplace(pid());
  agent_.emplace(sink_, gpu, record_, watcher_, *image_, std::move(shared), plan_.period_ns,
                 charged);
  agent_->set_paused(monotonic_ns() < sink_.start_ns());
}

double JobProcess::drain() {
  double load = 0;
  if (agent_) {
    const uint64_t bytes = agent_->drain(false);
    heard_ |= bytes != 0;
    load = static_cast<double>(bytes) / kComfortableBytes;
  }
  if (outside_cpu_) load = std::max(load, outside_cpu_->drain() / kComfortableShare);
  if (outside_events_) load = std::max(load, outside_events_->drain() / kComfortableShare);
  return load;
}

bool JobProcess::inspect(bool threads_may_have_changed) {
  const std::optional<uint64_t> cpu_ns = process_cpu_ns(pid());
  if (!cpu_ns) return read_status(pid()).has_value();
  cpu_ns_ = *cpu_ns;
  if (agent_) agent_->see_cpu_clock(cpu_ns_);
  threads_may_have_changed_ |= threads_may_have_changed;
  update_threads();
  if (!agent_ && image_->code.is_full()) image_->code.age();
  if (plan_.attached) {
    // Without a pidfd, this is where we learn of its exit.
    if (!exit_fd_ && !has_exited_ && ThreadProbe(pid(), pid()).state() == 'Z') note_exit();
    return true;
  }
  if (std::exchange(heard_, false)) cpu_when_heard_ns_ = cpu_ns_;
  if (agent_) check_agent_is_present();

  const uint64_t silent_ns = cpu_ns_ - std::min(cpu_ns_, cpu_when_heard_ns_);
  if (!agent_ && !agentless_ && silent_ns > kLoadTimeNs) {
    record_.describe_from_outside();
    if (silent_ns > kPatienceNs || !maps_mention(kAgentFileName)) begin_without_agent();
  }
  if (agentless_) {
    // Each thread may be up to a period from its next sample.
    drain();
    charge_unsampled(outside_cpu_ ? 2 * outside_cpu_->thread_count() * plan_.period_ns : 0);
  }
  return true;
}

// Listing is slow for many threads, and any process on the machine may prompt it.
void JobProcess::update_threads() {
  constexpr uint64_t kTimePerListingTime = 200;
  const uint64_t start_ns = monotonic_ns();
  if (!threads_may_have_changed_ || start_ns < next_listing_ns_ || has_exited_) return;
  threads_may_have_changed_ = false;
  if (outside_cpu_) outside_cpu_->update_threads();
  if (outside_events_) outside_events_->update_threads();
  if (!agent_) watcher_.list_threads();
  next_listing_ns_ =
      start_ns + std::min(kTimePerListingTime * (monotonic_ns() - start_ns), kNsPerSecond / 4);
}

uint64_t JobProcess::look(LookBudget& budget) {
  return watcher_.look(*image_, agent_.has_value(), budget);
}

void JobProcess::record_resources() {
  std::optional<recording::Resources> resources = resources_.read();
  if (!resources) return;
  resources->time_ns = monotonic_ns();
  resources->process = record_.id();
  resources->cpu_ns = process_cpu_ns(pid()).value_or(cpu_ns_);
  sink_.add_resources(*resources);
}

void JobProcess::begin_late() {
  drain();
  watcher_.start_over();
  if (agent_) agent_->set_paused(false);
}

void JobProcess::note_exit() {
  exit_fd_ = {};
  has_exited_ = true;
  cpu_ns_ = process_cpu_ns(pid()).value_or(cpu_ns_);
  if (agent_) agent_->drain(true);
  end_wall_time();
}

void JobProcess::end_wall_time() {
  drain();
  watcher_.finish(monotonic_ns());
}

void JobProcess::finish() {
  if (agent_) agent_->drain(true);
  end_wall_time();
  // It may have ended between two looks, before its silence was noticed.
  agentless_ |= !agent_ && !plan_.attached && cpu_ns_ > cpu_when_heard_ns_ + kWorthANoticeNs;
  drop_agent();
  if (agentless_) charge_unsampled(0);
}

void JobProcess::charge_remainder(uint64_t weight_ns) {
  record_.add_unsampled(record_.main_thread(), monotonic_ns(), weight_ns, marker::kRemainder);
}

// A process that is exiting has no maps, and is given the benefit of the doubt.
bool JobProcess::maps_mention(std::string_view name) const {
  const std::string maps = read_file(proc_path(pid(), "maps")).value_or("");
  return maps.empty() || contains(maps, name);
}

// An exec may replace the agent with nothing. Not every exec passes through the agent's wrappers.
void JobProcess::check_agent_is_present() {
  const bool long_silent = cpu_ns_ > cpu_when_heard_ns_ + kPatienceNs + 4 * plan_.period_ns;
  if (!agent_ || (agent_->exec_cpu_ns() == 0 && !long_silent)) return;
  if (!maps_mention(shared_memory_path())) {
    drop_agent();
    cpu_when_heard_ns_ = std::max(cpu_when_heard_ns_, handover_cpu_ns_.value_or(0));
  } else if (long_silent) {
    cpu_when_heard_ns_ = cpu_ns_;
  }
}

void JobProcess::drop_agent() {
  if (!agent_) return;
  agent_->drain(true);
  handover_cpu_ns_ = agent_->exec_cpu_ns();
  if (handover_cpu_ns_ == 0U) handover_cpu_ns_.reset();
  unsampled_ns_ = 0;
  agent_.reset();
  image_.emplace(pid());
  threads_may_have_changed_ = true;
  watcher_.forget_program();
}

void JobProcess::begin_without_agent() {
  agentless_ = true;
  if (!plan_.perf_allowed) return;
  outside_cpu_.emplace(sink_, record_,
                       RingSampler::Settings{plan_.period_ns, plan_.kernel_frames, false, {}});
  if (plan_.event && !outside_events_) {
    outside_events_.emplace(
        sink_, record_, RingSampler::Settings{plan_.period_ns, false, false, plan_.event->code});
  }
}

void JobProcess::charge_unsampled(uint64_t slack_ns) {
  const uint64_t used_ns = cpu_ns_ - std::min(cpu_ns_, cpu_when_heard_ns_);
  if (const uint64_t covered_ns = charged_without_agent_ns() + slack_ns; used_ns > covered_ns) {
    unsampled_ns_ += used_ns - covered_ns;
    record_.add_unsampled(record_.main_thread(), monotonic_ns(), used_ns - covered_ns,
                          marker::kNoAgent);
  }
  if (used_ns < kWorthANoticeNs) return;
  std::string_view outcome = "its CPU time has no stacks";
  if (outside_cpu_ && outside_cpu_->thread_count() + outside_cpu_->sampled_weight() != 0) {
    outcome = "its stacks have native frames only";
  } else if (!plan_.perf_allowed) {
    outcome = "its CPU time has no stacks; with perf events it would have native ones";
  }
  sink_.notice(fmt::format(
      "{} runs without sprof's agent (it is static or set-user-ID, its environment was cleared, "
      "or it is in a sandbox or under another sprof), so {}",
      record_.program_name(), outcome));
}

uint64_t JobProcess::charged_without_agent_ns() const {
  return unsampled_ns_ + (outside_cpu_ ? outside_cpu_->sampled_weight() : 0);
}

}  // namespace sprof::sampler
