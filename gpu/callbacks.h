// What CUPTI calls on the job's threads: launches, contexts and CUDA modules.
#pragma once

namespace sprof::gpu {

// These report why, if they fail. There can be only one subscriber in a process.
[[nodiscard]] bool subscribe() noexcept;
[[nodiscard]] bool enable_callbacks() noexcept;

void disable_launch_callbacks() noexcept;
// Leaves CUPTI free for another client. No call to it may follow.
void unsubscribe() noexcept;

}  // namespace sprof::gpu
