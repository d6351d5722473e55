#include "report/analysis/findings/spinning.h"

#include <fmt/core.h>

#include "base/units.h"

namespace sprof::report {
namespace {

bool is_worth_mentioning(const Spinning& spinning) {
  return spinning.ns() >= 100 * kNsPerMs && ratio(spinning.ns(), spinning.all_cpu_ns) >= 0.1;
}

}  // namespace

std::string Spinning::describe() const {
  if (!is_worth_mentioning(*this)) return {};
  return fmt::format(
      "{} of CPU time ({:.0f}%) went to spinning: {} threads waiting for work, or for one another.",
      format_duration(ns()), 100 * ratio(ns(), all_cpu_ns),
      openmp_ns >= pool_ns ? "OpenMP's" : "a pool's");
}

std::string Spinning::advise() const {
  if (!is_worth_mentioning(*this)) return {};
  return openmp_ns >= pool_ns ? "OMP_WAIT_POLICY=passive has waiting threads sleep."
                              : "For NumPy and SciPy, lower OPENBLAS_NUM_THREADS; "
                                "OPENBLAS_THREAD_TIMEOUT=4 has their idle threads sleep.";
}

Spinning measure_spinning(const Evidence& evidence) {
  Spinning spinning;
  evidence.selection.for_each_entry([&](const Entry& entry) {
    if (entry.slice != kSteadySlice) return;
    const Activity activity = evidence.facts.of(entry.stack).activity;
    spinning.all_cpu_ns += entry.weights.cpu_ns;
    if (activity == Activity::kSpinning) spinning.openmp_ns += entry.weights.cpu_ns;
    if (activity == Activity::kPoolSpinning) spinning.pool_ns += entry.weights.cpu_ns;
  });
  return spinning;
}

}  // namespace sprof::report
