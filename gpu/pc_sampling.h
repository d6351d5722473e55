// Decides when each context's PC samples are read, and by which thread.
#pragma once

#include <cuda.h>

#include <cstdint>

namespace sprof::gpu {

// From CUPTI's callbacks.
void start_pc_sampling(CUcontext context, uint32_t device) noexcept;
void stop_pc_sampling(CUcontext context) noexcept;
[[nodiscard]] bool is_sampling_pcs() noexcept;
void note_module_change(CUcontext context, bool is_unload) noexcept;

// On our thread.
void drain_pc_samples() noexcept;
// `kernel_ns` is how long kernels are known to have run.
void finish_pc_sampling(uint64_t kernel_ns) noexcept;

}  // namespace sprof::gpu
