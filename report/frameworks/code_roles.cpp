#include "report/frameworks/code_roles.h"

#include "recording/markers.h"
#include "report/frameworks/code_matcher.h"

namespace sprof::report {
namespace {

namespace marker = recording::marker;
void describe_marker(CodeRole& role, std::string_view name) {
  role.is_firm = true;
  if (name == marker::kParallelSpin) role.activity = Activity::kSpinning;
  if (name == marker::kPoolSpin) role.activity = Activity::kPoolSpinning;
  if (name == marker::kGpuLaunch || name == marker::kGpuDriver) role.activity = Activity::kGpuCall;
  if (name == marker::kGpuSync || name == marker::kGpuCopy) role.activity = Activity::kGpuWait;
  if (name == marker::kParallelWorker) role.tags = tag::kParallelWorker;
  if (name == marker::kGarbageCollection) role.tags = tag::kCollecting;
  if (name == marker::kKernel) role.tags = tag::kPageFault;
  if (name == recording::wait::kGil) role.tags = tag::kAwaitingGil;
}

}  // namespace

std::string_view name_of(Phase phase) {
  constexpr std::string_view kNames[kPhaseCount] = {
      "other",    "import",     "compiling",     "data loading",  "forward",
      "backward", "optimizer",  "communication", "checkpointing", "copying to device",
      "logging",  "evaluation", "shutdown",      "not sampled"};
  return kNames[static_cast<size_t>(phase)];
}

std::string_view name_of(Activity activity) {
  constexpr std::string_view kNames[kActivityCount] = {"other native code",
                                                       "Python",
                                                       "dispatch",
                                                       "autograd bookkeeping",
                                                       "allocation",
                                                       "oneDNN set-up",
                                                       "arithmetic",
                                                       "OpenMP spinning",
                                                       "thread pool spinning",
                                                       "GPU launches and driver",
                                                       "waiting for the GPU",
                                                       "not sampled"};
  return kNames[static_cast<size_t>(activity)];
}

CodeRole role_of(const Function& function) {
  static const CodeMatcher kKnown(known_code());
  CodeRole role;
  for (const KnownCode* row : kKnown.rows_for(function)) {
    if (!role.phase) role.phase = row->role.phase;
    if (!role.activity) {
      role.activity = row->role.activity;
      role.is_firm = row->role.is_firm;
    }
    role.tags |= row->role.tags;
    role.traits |= row->role.traits;
  }
  if (function.kind == FunctionKind::kMarker || function.kind == FunctionKind::kWait) {
    describe_marker(role, function.name);
  } else if (function.kind == FunctionKind::kPython) {
    role.activity = role.activity.value_or(Activity::kPython);
    role.calls_system = false;
  } else if (function.kind != FunctionKind::kKernel && function.kind != FunctionKind::kGpuKernel) {
    const bool is_wrapper =
        (role.traits & trait::kSystemCall) != 0 && role.activity != Activity::kAllocation;
    // An inner function of the C library does what its caller does.
    if (!is_wrapper || !function.unnamed)
      role.calls_system = is_wrapper || (role.traits & trait::kThreadRuntime) != 0;
  }
  return role;
}

}  // namespace sprof::report
