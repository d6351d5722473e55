// CUPTI serves one client, and the job's own profiler wins.
#pragma once

namespace sprof::gpu {

// Has `step_aside` called, on the job's thread, before the job subscribes or registers buffers.
void watch_for_other_clients(void (*step_aside)()) noexcept;

// Whether another client has had CUPTI. It is then not taken back: that client may be between two
// traces, and torch.profiler leaves CUPTI counting in a clock of its own.
[[nodiscard]] bool has_other_client() noexcept;
// For one that came before we could watch. We must never have registered buffers ourselves.
void look_for_earlier_client() noexcept;

}  // namespace sprof::gpu
