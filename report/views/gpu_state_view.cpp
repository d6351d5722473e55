#include "report/views/gpu_state_view.h"

namespace sprof::report {
namespace {

using enum Quantity;

struct Column {
  const char* key;
  Quantity quantity;
  bool is_peak = false;  // A whole number. The others are means.
};

constexpr Column kColumns[] = {{"peak_memory_bytes", kMemoryUsed, true},
                               {"total_memory_bytes", kMemoryTotal, true},
                               {"sm_clock_mhz", kClock},
                               {"max_sm_clock_mhz", kMaxClock, true},
                               {"power_w", kPower},
                               {"power_limit_w", kPowerLimit},
                               {"default_power_limit_w", kDefaultPowerLimit},
                               {"peak_temperature_c", kTemperature, true},
                               {"utilization", kUtilization},
                               {"sm_activity", kSmActivity},
                               {"tensor_activity", kTensorActivity},
                               {"power_cap_share", kAtPowerCap},
                               {"thermal_slowdown_share", kHot},
                               {"hardware_slowdown_share", kProtecting},
                               {"clock_setting_share", kClockSet},
                               {"shared_share", kShared},
                               {"other_processes", kOtherProcesses, true},
                               {"others_memory_bytes", kOthersMemory, true},
                               {"others_utilization", kOthersUtilization}};

}  // namespace

void add_state_keys(Table& table) {
  table.keys.emplace_back("readings");
  for (const Column& column : kColumns) table.keys.emplace_back(column.key);
}

void add_state_values(Row& row, const StateSums& state) {
  row.values.emplace_back(state.readings());
  for (const Column& column : kColumns) {
    const Gauge& gauge = state[column.quantity];
    Row::Value& value = row.values.emplace_back(std::monostate());
    if (const auto mean = gauge.mean())
      value = column.is_peak ? Row::Value(whole(gauge.highest)) : Row::Value(*mean);
  }
}

Table gpu_states(const Profile& profile, uint32_t slice) {
  Table table{"gpu_state", "DEVICE", {"uuid"}};
  table.own_metric = Metric::kGpu;
  add_state_keys(table);
  for (const GpuDevice& device : profile.gpu.devices) {
    const StateSums state = sum_states(profile, device, slice);
    if (state.readings() == 0) continue;
    table.rows.push_back({.name = device.record.name, .values = {device.record.uuid}});
    add_state_values(table.rows.back(), state);
  }
  return table;
}

}  // namespace sprof::report
