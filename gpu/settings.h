#pragma once

#include <cstdint>

namespace sprof::gpu {

struct Settings {
  bool times_kernels = false;
  bool takes_stacks = false;
  bool samples_pcs = false;
  uint32_t pc_period_exponent = 0;  // Zero to choose by the device, as for the next.
  uint64_t pc_buffer_bytes = 0;
  const char* cubin_directory = nullptr;
};

extern Settings g_settings;

// From the environment and from what the job's CUPTI can do. Reports what it must leave out.
void choose_settings() noexcept;

}  // namespace sprof::gpu
