#include "report/filters/idle_helpers.h"

#include "recording/markers.h"

namespace sprof::report {

IdleHelpers::IdleHelpers(const Profile& profile)
    : profile_(profile), in_users_code_(profile.stacks.size()), in_child_(profile.stacks.size()) {
  for (size_t id = 1; id < profile.stacks.size(); ++id) {
    const auto [parent, frame] = profile.stacks[id];
    const bool starts = profile.function_of(frame).has(trait::kStartsChild);
    in_child_[id] = starts || in_child_[parent];
    in_users_code_[id] = !starts && (in_users_code_[parent] || profile.function_of(frame).is_users);
  }
}

bool IdleHelpers::is_idle(uint32_t thread, uint32_t stack) const {
  const Thread& waiter = profile_.threads[thread];
  return (!waiter.main || in_child_[stack]) && !in_users_code_[stack] &&
         !profile_.processes[waiter.process].python_version.empty() &&
         profile_.function_of(profile_.stacks[stack].frame).name != recording::wait::kGil;
}

}  // namespace sprof::report
