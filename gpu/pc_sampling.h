// Decides when each context's PC samples are read, and by which thread.
#pragma once

#include <cuda.h>

#include <cstdint>

namespace sprof::gpu {

// From CUPTI's callbacks.
void start_pc_sampling(CUcontext context, uint32_t device) noexcept;
void stop_pc_sampling(CUcontext context) noexcept;
[[nodiscard]] bool is_sampling_pcs() noexcept;
void note_cuda_module_change(CUcontext context, bool is_unload) noexcept;
// Around a call that unloads CUDA modules.
void begin_unload() noexcept;
void end_unload() noexcept;
// Sampling is stopped or restarted only on the job's thread, while the context has no work:
// stopping it with kernels in flight has hung jobs.
[[nodiscard]] bool awaits_idle_context(CUcontext context) noexcept;
// True if it was restarted.
[[nodiscard]] bool tend_idle_context(CUcontext context) noexcept;

// On our thread. `kernel_ns` is how long kernels are known to have run.
void drain_pc_samples(uint64_t kernel_ns) noexcept;
void stop_pc_sampling_soon() noexcept;
[[nodiscard]] bool has_pc_sampling() noexcept;
void finish_pc_sampling(uint64_t kernel_ns) noexcept;

}  // namespace sprof::gpu
