#include "report/loading/gpu_host_calls.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "recording/markers.h"

namespace sprof::report {
namespace {

namespace marker = recording::marker;

// What follows the prefix of a runtime or driver call; empty for any other name.
std::string_view cuda_call(std::string_view name) {
  if (name.starts_with("__cuda")) name.remove_prefix(2);
  const size_t prefix = name.starts_with("cuda") ? 4 : 2;
  return name.starts_with("cu") && name.size() > prefix &&
                 std::isupper(static_cast<unsigned char>(name[prefix])) != 0
             ? name.substr(prefix)
             : std::string_view();
}

std::string_view label_of(const Function& function) {
  if (function.kind != FunctionKind::kNative) return {};
  const std::string_view call = cuda_call(function.name);
  if (call.starts_with("Launch") || call.starts_with("GraphLaunch")) return marker::kGpuLaunch;
  if (contains(call, "Synchronize")) return marker::kGpuSync;
  // A copy from or to pageable memory waits for the GPU, even if it is called asynchronous.
  if (call.starts_with("Memcpy") || call.starts_with("Memset")) return marker::kGpuCopy;
  return function.library.starts_with("libcuda.so") ? marker::kGpuDriver : std::string_view();
}

bool is_inner(const Function& function) {
  constexpr std::string_view kLibraries[] = {"libcuda",    "libcupti", "libnvidia-", "libnvperf",
                                             "libsprof-",  "libc.so",  "libc-2",     "libpthread",
                                             "libstdc++.", "[vdso]"};
  return function.kind == FunctionKind::kNative &&
         std::ranges::any_of(kLibraries,
                             [&](auto prefix) { return function.library.starts_with(prefix); });
}

}  // namespace

uint32_t GpuHostCalls::extend(uint32_t stack, uint32_t frame) {
  const Profile& profile = tables_.profile();
  const Role role = role_of(profile.frames[frame].function);
  const auto found = labelled_.find(stack);
  const std::string_view outer = found != labelled_.end() ? found->second : std::string_view();
  const bool enters = !role.label.empty() &&
                      (outer.empty() || (outer == marker::kGpuDriver && role.label != outer));
  if (!enters && (outer.empty() || !role.is_inner)) return tables_.child_of(stack, frame);

  if (keeps_inner_frames_ || (enters && !profile.function_of(frame).unnamed)) {
    stack = tables_.child_of(stack, frame);
  }
  if (enters) stack = tables_.child_of(stack, tables_.marker_frame(role.label));
  labelled_[stack] = enters ? role.label : outer;
  return stack;
}

const GpuHostCalls::Role& GpuHostCalls::role_of(uint32_t function) {
  while (roles_.size() <= function) {
    const Function& next = tables_.profile().functions[roles_.size()];
    roles_.push_back({label_of(next), is_inner(next)});
  }
  return roles_[function];
}

}  // namespace sprof::report
