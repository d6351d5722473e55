#include "sampler/sources/perf/sampling_plan.h"

#include <sys/utsname.h>

#include <cmath>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "sampler/protocol/perf_attributes.h"
#include "sampler/sources/perf/perf_buffer.h"
#include "symbolizer/linux_symbols.h"

namespace sprof::sampler {
namespace {

// Earlier versions raise a CPU timer's signal from the tick itself, even inside a system call.
bool timers_spare_system_calls() {
  utsname system{};
  ::uname(&system);
  std::string_view release = system.release;
  const uint64_t major = leading_number(take_until(release, '.'));
  return std::pair(major, leading_number(release)) >= std::pair<uint64_t, uint64_t>(5, 10);
}

int try_event(const perf_event_attr& attributes) {
  return open_perf_event(attributes, 0) ? 0 : errno;
}

void check_rate(double frequency_hz) {
  const uint64_t limit =
      leading_number(read_file("/proc/sys/kernel/perf_event_max_sample_rate").value_or(""));
  if (limit != 0 && frequency_hz > static_cast<double>(limit)) {
    throw Error(
        "-F {} is above this kernel's limit of {} (kernel.perf_event_max_sample_rate). "
        "Choose a lower rate.",
        frequency_hz, limit);
  }
}

}  // namespace

SamplingPlan make_plan(double frequency_hz, SourceChoice source, const std::string& event) {
  SamplingPlan plan;
  plan.period_ns = static_cast<uint64_t>(std::llround(1e9 / frequency_hz));
  if (!event.empty() && !names_cpu_time(event)) {
    if (source == SourceChoice::kTimer) {
      throw Error("--source timer cannot count the event {}. Leave out one of the two.", event);
    }
    plan.event = resolve_event(event);
    require_event(*plan.event);
  }

  if (source != SourceChoice::kTimer) {
    const int error = try_event(cpu_time_attributes(plan.period_ns));
    plan.perf_allowed = error == 0;
    if (error != 0 && source == SourceChoice::kPerf) {
      throw Error("perf events are refused: {}. Use --source auto or --source timer.",
                  explain_perf_error(error));
    }
    if (error != 0) {
      plan.notices.push_back(fmt::format("sampling with CPU timers, as perf events are refused: {}",
                                         explain_perf_error(error)));
    }
  }
  if (plan.perf_allowed) {
    check_rate(frequency_hz);
    plan.system_frames = try_event(system_chain_attributes(plan.period_ns)) == 0 &&
                         symbolizer::LinuxSymbols::readable();
  }
  // Beside a counted event the timer takes CPU time, which spares each thread a second event.
  plan.source = plan.perf_allowed && !plan.event ? agent::Source::kPerf : agent::Source::kTimer;

  const uint64_t tick_ns = scheduler_tick_ns();
  if (plan.source == agent::Source::kTimer && !plan.event && plan.period_ns < tick_ns) {
    plan.period_ns = tick_ns;
    plan.notices.push_back(fmt::format("sampling at {:.0f} Hz, the most that CPU timers reach here",
                                       1 / to_seconds(tick_ns)));
  }
  if (::access("/proc/self/schedstat", R_OK) != 0) {
    plan.notices.emplace_back(
        "this kernel has no /proc/PID/schedstat, so waits have no reasons or stacks");
  }
  if (!timers_spare_system_calls()) {
    plan.notices.emplace_back(
        "before Linux 5.10 a CPU timer can interrupt a system call; native code that does not "
        "retry on EINTR may fail");
  }
  return plan;
}

}  // namespace sprof::sampler
