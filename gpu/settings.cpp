#include "gpu/settings.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/environment.h"
#include "base/text.h"
#include "gpu/cupti_api.h"
#include "gpu/outbox.h"

namespace sprof::gpu {

constinit Settings g_settings;

void choose_settings() noexcept {
  bool samples = environment_variable(kModeVariable) == "pc";
  if (samples && g_api.version < kCuda124) {
    samples = false;
    report(Problem::kPcOldCupti);
  }
  const bool traces = !samples || can_sample_while_tracing();
  if (!traces) report(Problem::kTracingNotWithPc);
  const std::string_view parts = environment_variable("SPROF_GPU_PARTS");
  const auto wants = [&](std::string_view part) { return parts.empty() || contains(parts, part); };
  g_settings.times_kernels = traces && wants("kernels");
  g_settings.takes_stacks = traces && wants("stacks");
  g_settings.samples_pcs = samples && wants("pc");

  // The recorder refuses bad values, but the job may have set them since.
  const auto number = [](const char* name) {
    return std::strtoull(environment_variable(name).data(), nullptr, 10);
  };
  if (const uint64_t exponent = number("SPROF_GPU_PC_PERIOD")) {
    g_settings.pc_period_exponent = static_cast<uint32_t>(std::clamp<uint64_t>(exponent, 5, 31));
  }
  g_settings.pc_buffer_bytes = std::min(number("SPROF_GPU_PC_BUFFER_MIB"), 4096ULL) * kMiB;
  g_settings.cubin_directory = ::strdup(environment_variable(kCubinDirectoryVariable).data());
}

}  // namespace sprof::gpu
