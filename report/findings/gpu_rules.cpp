#include <fmt/core.h>

#include <algorithm>

#include "base/units.h"
#include "report/findings/rules.h"

namespace sprof::report {
namespace {

uint64_t idle_ns(const Evidence& evidence) {
  return static_cast<uint64_t>((1 - evidence.gpu_busy_share().value_or(1)) *
                               static_cast<double>(evidence.steady_ns()));
}

}  // namespace

// Waiting for a GPU that is always busy is as it should be. What a sync costs is the overlap: the
// host prepares nothing while it waits, and then the GPU waits for the host.
MaybeFinding find_gpu_sync(const Evidence& evidence) {
  const Amount waiting = evidence.of_steady_lead([](const Entry& entry, const StackFact& fact) {
    return fact.activity == Activity::kGpuWait ? entry.weights.wall_ns : 0;
  });
  const uint64_t ns = std::min(waiting.ns, idle_ns(evidence));
  if (!evidence.matters(ns, 0.1)) return std::nullopt;
  return evidence.at(
      waiting.top_line(),
      {"gpu-sync", ns,
       fmt::format(
           "The host waited for the GPU for {}, and the GPU then sat idle for {}: they take turns.",
           evidence.describe(waiting.ns), format_duration(idle_ns(evidence))),
       "call .item(), .cpu(), print or `if tensor` every N steps only, and sum metrics on the GPU. "
       "Copy inputs with pin_memory=True and non_blocking=True.",
       R"(\[GPU (sync|copy call)\])"});
}

MaybeFinding find_gpu_idle(const Evidence& evidence) {
  const uint64_t ns = idle_ns(evidence);
  if (!evidence.matters(ns, 0.3)) return std::nullopt;
  std::array<uint64_t, kPhaseCount> by_phase{};
  const Amount host =
      evidence.of_steady_lead([&](const Entry& entry, const StackFact& fact) -> uint64_t {
        if (fact.activity == Activity::kGpuWait) return 0;
        by_phase[static_cast<size_t>(fact.phase)] += entry.weights.wall_ns;
        return entry.weights.wall_ns;
      });
  const auto phase = static_cast<Phase>(std::ranges::max_element(by_phase) - by_phase.begin());
  return evidence.at(
      host.top_line(),
      {"gpu-idle", ns,
       fmt::format(
           "The GPU had nothing to do for {}. The host spent most of its time on this line{}.",
           evidence.describe(ns),
           phase == Phase::kOther ? "" : fmt::format(", and in the phase \"{}\"", name_of(phase))),
       "move that work off the loop, into DataLoader workers or a thread, or give the GPU more for "
       "each step with a larger batch. A faster GPU would not help.",
       ""});
}

}  // namespace sprof::report
