#include "sampler/stacks/parallel_frames.h"

#include <algorithm>

#include "recording/markers.h"

namespace sprof::sampler {
namespace {

bool is_agents(const NamedNativeFrame& frame) { return frame.library == Library::kAgent; }
bool is_openmps(const NamedNativeFrame& frame) { return frame.library == Library::kOpenMp; }
bool is_pools(const NamedNativeFrame& frame) {
  return frame.pool == PoolRole::kMember || frame.pool == PoolRole::kWaits;
}
bool is_runtimes(const NamedNativeFrame& frame) {
  return is_openmps(frame) || is_pools(frame) || frame.pool == PoolRole::kQueue;
}

}  // namespace

bool keep_share(NativeFrames& frames, uint64_t entry_address) {
  const auto beyond = std::ranges::find_if(frames, [&](const NamedNativeFrame& frame) {
    return entry_address != 0 ? frame.sp > entry_address : frame.starts_autograd_thread;
  });
  if (beyond == frames.end()) return false;
  frames.erase(beyond, frames.end());
  while (!frames.empty() && is_agents(frames.back())) frames.pop_back();
  return true;
}

void hide_wrappers(NativeFrames& frames) {
  for (auto first = frames.begin();
       (first = std::find_if(first, frames.end(), is_agents)) != frames.end();) {
    const auto last = std::find_if_not(first, frames.end(), is_agents);
    const bool wraps = first != frames.begin() || (last != frames.end() && is_runtimes(*last));
    first = wraps ? frames.erase(first, last) : last;
  }
}

void keep_above_team(NativeFrames& native, std::vector<NamedPythonFrame>& python,
                     bool one_eval_per_frame) {
  if (native.empty()) return;
  auto first = python.begin();
  if (one_eval_per_frame) {
    const auto evals = std::ranges::count(native, true, &NamedNativeFrame::is_eval);
    first = python.end() - std::min(evals, std::ssize(python));
  } else {
    while (first != python.end() && first->anchor != 0 && first->anchor < native.front().sp)
      ++first;
  }
  python.erase(python.begin(), first);
  native.erase(native.begin(), std::ranges::find_if_not(native, is_agents));
}

bool is_spinning(const NativeFrames& frames, bool reaches_root, bool waits_for_team) {
  const auto caller = std::ranges::find(frames, Library::kOther, &NamedNativeFrame::library);
  const auto entry = std::find_if(std::make_reverse_iterator(caller), frames.rend(), is_openmps);
  if (entry == frames.rend()) return false;
  return caller == frames.end() ? reaches_root : waits_for_team || entry->is_barrier;
}

bool is_spinning_in_pool(const NativeFrames& frames, bool reaches_root) {
  const auto is_code = [](const NamedNativeFrame& frame) {
    return frame.library != Library::kSystem && frame.library != Library::kAgent;
  };
  const auto leaf = std::ranges::find_if(frames, is_code);
  if (leaf == frames.end() || !is_pools(*leaf)) return false;
  // A worker's outermost function is the loop that waits for work.
  if (reaches_root && std::none_of(leaf + 1, frames.end(), is_code)) return true;
  if (leaf == frames.begin()) return leaf->pool == PoolRole::kWaits;
  return leaf[-1].pool == PoolRole::kYields;
}

std::string_view spin_marker(const NativeFrames& frames, bool reaches_root, bool waits_for_team) {
  if (is_spinning(frames, reaches_root, waits_for_team)) return recording::marker::kParallelSpin;
  return is_spinning_in_pool(frames, reaches_root) ? recording::marker::kPoolSpin : "";
}

}  // namespace sprof::sampler
