// Rules about what a GPU says of itself.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/units.h"
#include "report/analysis/findings/rules.h"
#include "report/analysis/gpu_state.h"

namespace sprof::report {
namespace {

using enum Quantity;

// Fewer may be a passing change of clocks, or a process of the job that has yet to announce itself.
constexpr double kLeastReadings = 3;
constexpr double kLeastShare = 0.1;

double steady_busy_ns(const Evidence& evidence, const GpuDevice& device) {
  const uint64_t bin_ns = device.history.bin_ns();
  const std::vector<uint64_t>& bins = device.history.bins();
  double busy_ns = 0;
  for (size_t bin = evidence.steady_from_ns / bin_ns;
       bin < bins.size() && bin * bin_ns < evidence.steady_to_ns; ++bin) {
    const uint64_t inside_ns = std::min((bin + 1) * bin_ns, evidence.steady_to_ns) -
                               std::max(bin * bin_ns, evidence.steady_from_ns);
    busy_ns += static_cast<double>(std::min(bins[bin], bin_ns)) * ratio(inside_ns, bin_ns);
  }
  return busy_ns;
}

struct Suspect {
  std::string name;
  StateSums state;
  uint64_t ns = 0;
};

// The device that lost most, as the ranks wait for the slowest. `loss` gives the share of its busy
// time that a device lost.
std::optional<Suspect> find_worst(const Evidence& evidence, double (*loss)(const StateSums&)) {
  Suspect worst;
  for (const GpuDevice& device : evidence.profile().gpu.devices) {
    const StateSums state = sum_states(evidence.profile(), device, kSteadySlice);
    const auto ns = static_cast<uint64_t>(loss(state) * steady_busy_ns(evidence, device));
    if (ns > worst.ns) worst = {name_device(evidence.profile(), device), state, ns};
  }
  return evidence.matters(worst.ns, kLeastShare) ? std::optional(worst) : std::nullopt;
}

double lost_to_throttling(const StateSums& state) {
  if (static_cast<double>(state[kThrottledClock].count) < kLeastReadings) return 0;
  return state[kClockLost].mean().value_or(0);
}

// Processes take turns on a GPU, and a kernel's time includes the turns of others.
double lost_to_others(const StateSums& state) {
  if (state[kShared].sum < kLeastReadings) return 0;
  const double others = state[kOtherProcesses].mean().value_or(0);
  const double fair_turns = others / (others + 1);
  return state[kShared].mean().value_or(0) *
         std::min(fair_turns, state[kOthersUtilization].mean().value_or(1));
}

std::string advise_on_throttling(const StateSums& state) {
  // The hardware's slowdown is reported with that for heat, too.
  const double hot = state[kHot].sum;
  if (state[kAtLoweredPowerCap].sum > std::max(hot, state[kProtecting].sum)) {
    return fmt::format(
        "its power limit is {:.0f} W, and by default {:.0f} W. Have an administrator raise it with "
        "nvidia-smi -pl, or use another GPU.",
        state[kPowerLimit].mean().value_or(0), state[kDefaultPowerLimit].mean().value_or(0));
  }
  return fmt::format(
      "use another GPU, and have this one's {} checked. `nvidia-smi -q -d "
      "PERFORMANCE,TEMPERATURE,POWER` shows its state.",
      2 * hot >= state[kProtecting].sum ? "fans and airflow" : "power supply and cables");
}

}  // namespace

MaybeFinding find_gpu_throttled(const Evidence& evidence) {
  const std::optional<Suspect> worst = find_worst(evidence, lost_to_throttling);
  if (!worst) return std::nullopt;
  const StateSums& state = worst->state;
  const auto degrees = state[kTemperature].peak();
  return Finding{
      "gpu-throttled", worst->ns,
      fmt::format("{} was {}. It then ran at {:.0f} of {:.0f} MHz{}. That cost at most {}: less if "
                  "its kernels wait for memory, or if it would not hold its highest clock anyway.",
                  worst->name, describe_clock_reasons(state),
                  state[kThrottledClock].mean().value_or(0), state[kMaxClock].highest,
                  degrees ? fmt::format(", and reached {:.0f} °C", *degrees) : "",
                  evidence.describe(worst->ns)),
      advise_on_throttling(state), ""};
}

MaybeFinding find_gpu_shared(const Evidence& evidence) {
  const std::optional<Suspect> worst = find_worst(evidence, lost_to_others);
  if (!worst) return std::nullopt;
  const StateSums& state = worst->state;
  const auto bytes = state[kOthersMemory].peak();
  const auto utilization = state[kOthersUtilization].mean();
  const std::string cost =
      utilization ? fmt::format(
                        "Their kernels ran for {:.0f}% of that time, and yours took turns "
                        "with them, which cost about {}.",
                        100 * *utilization, evidence.describe(worst->ns))
                  : fmt::format(
                        "How busy they were is not known. If they always had work, taking "
                        "turns with them cost {}; if they were idle, nothing.",
                        evidence.describe(worst->ns));
  return Finding{
      "gpu-shared", worst->ns,
      fmt::format("{} also served {} outside this job in {:.0f}% of readings{}. {}", worst->name,
                  count_of(whole(state[kOtherProcesses].highest), "process"),
                  100 * state[kShared].mean().value_or(0),
                  bytes ? ", holding up to " + format_size(whole(*bytes)) : "", cost),
      "see in nvidia-smi whose they are, and choose a free GPU with CUDA_VISIBLE_DEVICES, or ask "
      "the scheduler for one of your own. If they are your other ranks, report on all ranks' "
      "recordings together.",
      ""};
}

}  // namespace sprof::report
