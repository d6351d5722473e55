#include "report/loading/gpu_host_calls.h"

#include "recording/markers.h"

namespace sprof::report {
namespace {

namespace marker = recording::marker;

// Empty unless it enters CUDA.
std::string_view label_of(const Function& function) {
  if (function.has(trait::kGpuLaunch)) return marker::kGpuLaunch;
  if (function.has(trait::kGpuSync)) return marker::kGpuSync;
  if (function.has(trait::kGpuCopy)) return marker::kGpuCopy;
  return function.has(trait::kGpuDriver) ? marker::kGpuDriver : std::string_view();
}

}  // namespace

uint32_t GpuHostCalls::extend(uint32_t stack, uint32_t frame) {
  const Function& function = tables_.profile().function_of(frame);
  const std::string_view label = label_of(function);
  const auto found = labelled_.find(stack);
  const std::string_view outer = found != labelled_.end() ? found->second : std::string_view();
  const bool enters =
      !label.empty() && (outer.empty() || (outer == marker::kGpuDriver && label != outer));
  if (!enters && (outer.empty() || !function.has(trait::kInsideGpuCall)))
    return tables_.child_of(stack, frame);

  if (keeps_inner_frames_ || (enters && !function.unnamed)) {
    stack = tables_.child_of(stack, frame);
  }
  if (enters) stack = tables_.child_of(stack, tables_.marker_frame(label));
  labelled_[stack] = enters ? label : outer;
  return stack;
}

}  // namespace sprof::report
