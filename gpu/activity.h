// Kernel, copy and fill times, from CUPTI's activity records.
#pragma once

#include <cstdint>

#include "gpu/launch_sampler.h"

namespace sprof::gpu {

extern LaunchSampler g_launch_sampler;

// These two report why, if they fail. `on_filled` is called, on any thread, for each full buffer.
[[nodiscard]] bool register_buffers(void (*on_filled)()) noexcept;
bool enable_tracing() noexcept;
void disable_tracing() noexcept;

// On any thread.
void note_launch(uint32_t launch) noexcept;
void note_modules_changed() noexcept;

// The rest is for our thread.

void read_buffers() noexcept;
// A forced flush hands over unfinished records too, so it is only for the end.
void flush_activity(bool forced) noexcept;
// Whether the last launches have yet to be heard of.
[[nodiscard]] bool awaits_records() noexcept;
// By another client of CUPTI, such as torch.profiler.
[[nodiscard]] bool records_were_taken_over() noexcept;
// The length of all kernels so far.
[[nodiscard]] uint64_t traced_kernel_ns() noexcept;

}  // namespace sprof::gpu
