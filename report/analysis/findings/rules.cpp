#include "report/analysis/findings/rules.h"

#include <algorithm>

#include "report/analysis/findings/compile_rules.h"

namespace sprof::report {

std::vector<Finding> apply_rules(const Evidence& evidence) {
  std::vector<Finding> findings;
  for (const auto rule :
       {find_worker_startup, find_dataloader_bound, find_overhead_bound, find_profiler_active,
        find_slow_rank, find_gpu_sync, find_gpu_idle, find_exposed_communication,
        find_gpu_throttled, find_gpu_shared, find_gil_contention, find_gc, find_oversubscribed,
        find_cpu_throttled, find_page_faults, find_slowing_down}) {
    if (MaybeFinding finding = rule(evidence)) findings.push_back(std::move(*finding));
  }
  add_compile_findings(evidence, findings);
  // Slow steps are a symptom, where a finding about waiting or collecting has the same line.
  const MaybeFinding slow = find_slow_steps(evidence);
  const auto explains_them = [&](const Finding& other) {
    return other.id == "worker-startup"
               ? other.ns > slow->ns / 2
               : other.where == slow->where && (other.id == "dataloader-bound" || other.id == "gc");
  };
  if (slow) {
    const auto cause = std::ranges::find_if(findings, explains_them);
    if (cause == findings.end()) {
      findings.push_back(*slow);
    } else {
      cause->evidence += ' ' + slow->evidence;
    }
  }
  std::ranges::stable_sort(findings, std::greater(), &Finding::ns);
  return findings;
}

}  // namespace sprof::report
