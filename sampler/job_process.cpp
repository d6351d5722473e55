#include "sampler/job_process.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "recording/markers.h"
#include "sampler/agent_environment.h"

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
    : sink_(sink), plan_(plan), record_(sink, pid, parent_pid) {
  if (plan.event && plan.event->in_kernel) {
    outside_events_.emplace(
        sink, record_,
        RingSampler::Settings{plan.period_ns, true, plan.event->excludes_user, plan.event->code});
  }
}

void JobProcess::adopt_agent(MappedRange shared) {
  drop_agent();
  if (outside_cpu_) outside_cpu_->drain();
  std::optional<uint64_t> charged = handover_cpu_ns_;
  if (charged) *charged += charged_without_agent_ns();
  outside_cpu_.reset();
  if (plan_.event && !plan_.event->in_kernel) outside_events_.reset();
  agentless_ = false;
  heard_ = true;
  agent_.emplace(sink_, record_, std::move(shared), charged);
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
  if (std::exchange(heard_, false)) cpu_when_heard_ns_ = cpu_ns_;
  if (agent_) check_agent_is_present();

  const uint64_t silent_ns = cpu_ns_ - std::min(cpu_ns_, cpu_when_heard_ns_);
  if (!agent_ && !agentless_ && silent_ns > kLoadTimeNs &&
      (silent_ns > kPatienceNs || !maps_mention(kAgentFileName))) {
    begin_without_agent();
  }
  if (threads_may_have_changed) {
    if (outside_cpu_) outside_cpu_->update_threads();
    if (outside_events_) outside_events_->update_threads();
  }
  if (agentless_) {
    // Each thread may be up to a period from its next sample.
    drain();
    charge_unsampled(outside_cpu_ ? 2 * outside_cpu_->thread_count() * plan_.period_ns : 0);
  }
  return true;
}

void JobProcess::finish() {
  drop_agent();
  drain();
  if (agentless_) charge_unsampled(0);
}

void JobProcess::charge_remainder(uint64_t weight_ns) {
  sink_.add_unobserved(
      {monotonic_ns(), record_.main_thread(), recording::SampleKind::kUnsampledCpu, weight_ns},
      marker::kRemainder);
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
  if (!maps_mention("/memfd:sprof")) {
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
}

void JobProcess::begin_without_agent() {
  agentless_ = true;
  record_.set_program(read_command(pid()), read_link(proc_path(pid(), "cwd")));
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
    sink_.add_unobserved({monotonic_ns(), record_.main_thread(),
                          recording::SampleKind::kUnsampledCpu, used_ns - covered_ns},
                         marker::kNoAgent);
  }
  if (used_ns < kWorthANoticeNs) return;
  sink_.notice(fmt::format(
      "{} runs without sprof's agent (it is static or set-user-ID, or its environment was "
      "cleared), so {}",
      record_.program_name(),
      outside_cpu_ && outside_cpu_->thread_count() + outside_cpu_->sampled_weight() != 0
          ? "its stacks have native frames only"
          : "its CPU time has no stacks; with perf events it would have native ones"));
}

uint64_t JobProcess::charged_without_agent_ns() const {
  return unsampled_ns_ + (outside_cpu_ ? outside_cpu_->sampled_weight() : 0);
}

}  // namespace sprof::sampler
