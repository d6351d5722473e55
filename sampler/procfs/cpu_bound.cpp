#include "sampler/procfs/cpu_bound.h"

#include <unistd.h>

#include <algorithm>

#include "base/clock.h"
#include "sampler/procfs/proc_files.h"

namespace sprof::sampler {
namespace {

// Time that is counted in scheduler ticks may run well ahead of the clock for a while.
constexpr uint64_t kLeeway = 2;

}  // namespace

CpuBound::CpuBound(int pid, uint64_t period_ns, uint64_t since_ns)
    : pid_(pid), slack_ns_(50 * kNsPerMs + 2 * period_ns), seen_at_ns_(since_ns) {}

void CpuBound::see_clock(uint64_t cpu_ns) {
  seen_at_ns_ = monotonic_ns();
  seen_cpu_ns_ = cpu_ns;
  taken_ns_ = std::min(taken_ns_, cpu_ns);
}

bool CpuBound::could_have_used(uint64_t cpu_ns) {
  return cpu_ns <= slack_ns_ + seen_cpu_ns_ || cpu_ns <= slack_ns_ + kLeeway * most_used_ns();
}

bool CpuBound::take(uint64_t cpu_ns) {
  if (cpu_ns > slack_ns_) {
    const uint64_t used_ns = most_used_ns();
    if (cpu_ns > slack_ns_ + kLeeway * (used_ns - std::min(used_ns, taken_ns_))) return false;
  }
  taken_ns_ += cpu_ns;
  return true;
}

uint64_t CpuBound::most_used_ns() {
  if (const auto cpu_ns = process_cpu_ns(pid_); cpu_ns && *cpu_ns >= seen_cpu_ns_) return *cpu_ns;
  // It is gone, and may have had every core until then.
  static const auto cores = static_cast<uint64_t>(std::max(::sysconf(_SC_NPROCESSORS_CONF), 1L));
  return seen_cpu_ns_ + cores * (monotonic_ns() - seen_at_ns_);
}

}  // namespace sprof::sampler
