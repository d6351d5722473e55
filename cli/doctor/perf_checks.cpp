#include "base/error.h"
#include "cli/doctor/checks.h"
#include "cli/doctor/remedies.h"
#include "sampler/protocol/perf_attributes.h"
#include "sampler/sources/perf/events.h"
#include "sampler/sources/perf/perf_buffer.h"
#include "symbolizer/linux_symbols.h"

namespace sprof::cli::doctor {
namespace {

constexpr uint64_t kPeriodNs = 10 * kNsPerMs;
constexpr int kNoPerfEvents = 1000;

int paranoia() { return read_sysctl("kernel/perf_event_paranoid", kNoPerfEvents); }

int try_event(const perf_event_attr& attributes) {
  return sampler::open_perf_event(attributes, 0) ? 0 : errno;
}

Remedy allow_perf_events(int error) {
  if ((error != EACCES && error != EPERM) || paranoia() == kNoPerfEvents) return leave_sandbox();
  if (paranoia() <= 2) {
    return add_capabilities({"PERFMON"},
                            "have perf_event_open allowed by whatever confines this shell, such "
                            "as systemd's SystemCallFilter or SELinux");
  }
  // A container's seccomp profile stands in the way too.
  Remedy remedy = set_sysctl("kernel.perf_event_paranoid=2");
  const Remedy capability = add_capabilities({"PERFMON"}, "");
  remedy.docker += "; then " + capability.docker;
  remedy.kubernetes += "; then " + capability.kubernetes;
  return remedy;
}

Check check_events() {
  const Check check{
      .name = "perf events",
      .lost = fmt::format("-e, and rates above {:.0f} Hz. sprof samples with CPU timers instead",
                          1 / to_seconds(scheduler_tick_ns()))};
  const int error = try_event(cpu_time_attributes(kPeriodNs));
  if (error == 0) return check.ok("allowed");
  return check.missing(sampler::explain_perf_error(error), allow_perf_events(error));
}

Check check_system_frames() {
  const Check check{.name = "kernel frames",
                    .lost =
                        "the kernel's function names. System time shows as [kernel], under "
                        "the line that caused it"};
  const int error = try_event(system_chain_attributes(kPeriodNs));
  if (error == 0 && symbolizer::LinuxSymbols::readable()) return check.ok("allowed");
  const int hiding = read_sysctl("kernel/kptr_restrict");
  const Remedy settings =
      set_sysctl(fmt::format("kernel.perf_event_paranoid={}{}", std::min(paranoia(), 1),
                             hiding != 0 ? " kernel.kptr_restrict=0" : ""));
  return check.missing(
      error != 0
          ? fmt::format("sampling the kernel is refused (kernel.perf_event_paranoid is {})",
                        paranoia())
          : fmt::format("/proc/kallsyms shows no addresses (kernel.kptr_restrict is {})", hiding),
      // From level 2, no capability reveals the addresses.
      hiding >= 2 ? settings : add_capabilities({"PERFMON", "SYSLOG"}, settings.host));
}

Check check_counters() {
  const Check check{.name = "hardware counters",
                    .lost = "events such as -e cycles and -e cache-misses"};
  const int error =
      sampler::try_sampling({"cycles", {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, 0, 0}});
  if (error == 0) return check.ok("cycles can be sampled");
  if (error == EACCES || error == EPERM) {
    return check.missing(sampler::explain_perf_error(error), allow_perf_events(error));
  }
  return check.missing("this machine offers none to sample, as is usual in a virtual one",
                       {"use bare metal, or a virtual machine with its PMU turned on"});
}

}  // namespace

std::vector<Check> check_perf() {
  const Check events = check_events();
  if (events.status == Status::kOk) return {events, check_system_frames(), check_counters()};
  return {events, Check{"kernel frames"}.untried("they need perf events"),
          Check{"hardware counters"}.untried("they need perf events")};
}

}  // namespace sprof::cli::doctor
