#pragma once

#include <cstdint>
#include <optional>

namespace sprof::recording {

// Why a GPU's clock is below its maximum. These bits are stored in files.
namespace clock_reason {
constexpr uint64_t kIdle = 1;
constexpr uint64_t kPowerCap = 2;
constexpr uint64_t kHeat = 4;
constexpr uint64_t kHardware = 8;  // It protects itself, for heat or for its power supply.
constexpr uint64_t kSetting = 16;
}  // namespace clock_reason

// What a GPU said of itself at one instant. What it did not say is absent.
struct DeviceState {
  using Value = std::optional<uint64_t>;

  uint64_t time_ns = 0;
  uint32_t device = 0;
  Value memory_used_bytes{};
  Value memory_total_bytes{};
  Value sm_clock_mhz{};
  Value max_sm_clock_mhz{};
  Value clock_reasons{};
  Value power_mw{};
  Value power_limit_mw{};
  Value default_power_limit_mw{};
  Value temperature_c{};
  // These shares of time are in thousandths, and count every process's work.
  Value utilization{};
  Value sm_activity{};
  Value tensor_activity{};
  // Processes with a context on it: the job's, and the rest.
  Value own_processes{};
  Value other_processes{};
  Value others_memory_bytes{};
  Value others_utilization{};  // In thousandths.
};

}  // namespace sprof::recording
