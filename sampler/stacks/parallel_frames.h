// Cuts and reads the stacks of threads that work together. All frames are leaf first.
#pragma once

#include "sampler/stacks/merge.h"

namespace sprof::sampler {

using NativeFrames = std::vector<NamedNativeFrame>;

// Keeps the frames of a worker's share, which lie below `entry_address`, or without one below the
// start of autograd's thread. Returns false, and keeps all, if the stack ends before that.
bool keep_share(NativeFrames& frames, uint64_t entry_address);

// Removes the agent's frames that pass a call on, such as to malloc() or an OpenMP runtime.
void hide_wrappers(NativeFrames& frames);

// Removes the call in which an owner waits for its team, and what the owner runs inside that.
void keep_above_team(NativeFrames& native, std::vector<NamedPythonFrame>& python,
                     bool one_eval_per_frame);

// Whether a running thread only waits for others, or for work, inside an OpenMP runtime.
[[nodiscard]] bool is_spinning(const NativeFrames& frames, bool reaches_root, bool waits_for_team);
// The same for a thread pool.
[[nodiscard]] bool is_spinning_in_pool(const NativeFrames& frames, bool reaches_root);
// The leaf that says either; empty for a thread that does not spin.
[[nodiscard]] std::string_view spin_marker(const NativeFrames& frames, bool reaches_root,
                                           bool waits_for_team);

}  // namespace sprof::sampler
