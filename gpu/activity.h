// Kernel, copy and fill times, from CUPTI's activity records.
#pragma once

#include <cstdint>

#include "gpu/launch_sampler.h"

namespace sprof::gpu {

extern LaunchSampler g_launch_sampler;

// These two report why, if they fail. `on_filled` is called, on any thread, as full buffers gather.
[[nodiscard]] bool register_buffers(void (*on_filled)()) noexcept;
bool enable_tracing() noexcept;
void disable_tracing() noexcept;

// On any thread.
void note_launch(uint32_t launch) noexcept;
void note_sync() noexcept;
void note_modules_changed() noexcept;

// The rest is for our thread.

void read_buffers() noexcept;
// kAll hands over unfinished records too, so it is only for the end.
enum class Flush { kFinished, kAll };
void flush_activity(Flush how) noexcept;
// False for the CUPTI that can crash in a flush. Buffers then come only when they are full.
[[nodiscard]] bool can_flush() noexcept;
// For when the job is about to take that risk itself. A buffer of ours would swallow its records.
void allow_flushes() noexcept;
// Whether the last launches have yet to be heard of.
[[nodiscard]] bool awaits_records() noexcept;
// After the last flush.
[[nodiscard]] bool has_all_records() noexcept;
// The length of all kernels so far.
[[nodiscard]] uint64_t traced_kernel_ns() noexcept;

}  // namespace sprof::gpu
