#include "report/analysis/findings/rules.h"

#include <algorithm>

namespace sprof::report {

std::vector<Finding> apply_rules(const Evidence& evidence) {
  std::vector<Finding> findings;
  for (const auto rule :
       {find_worker_startup, find_dataloader_bound, find_overhead_bound, find_one_time_init,
        find_profiler_active, find_slow_rank, find_gpu_sync, find_gpu_idle,
        find_exposed_communication, find_gpu_throttled, find_gpu_shared, find_gil_contention,
        find_gc, find_oversubscribed, find_cpu_throttled, find_page_faults}) {
    if (MaybeFinding finding = rule(evidence)) findings.push_back(std::move(*finding));
  }
  std::ranges::stable_sort(findings, std::greater(), &Finding::ns);
  return findings;
}

}  // namespace sprof::report
