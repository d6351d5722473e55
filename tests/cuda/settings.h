#pragma once

#include <cstdint>

namespace standin {

// What the stand-in plays: name and default. README.md explains each.
#define STANDIN_SETTINGS(X)      \
  X(version, 130001)             \
  X(update_1, 0)                 \
  X(devices, 1)                  \
  X(first_uuid, 0)               \
  X(compute_capability, 90)      \
  X(context_creation_ns, 0)      \
  X(launch_cost_ns, 0)           \
  X(next_correlation_id, 1)      \
  X(clock_shift_ns, 0)           \
  X(null_symbol_names, 0)        \
  X(stray_correlation_ids, 0)    \
  X(fresh_function_names, 0)     \
  X(period_stops_sampling, 0)    \
  X(unload_ns, 0)                \
  X(get_data_ns, 0)              \
  X(reuse_names, 0)              \
  X(other_subscriber, 0)         \
  X(records_per_buffer, 0)       \
  X(wait_for_buffers, 0)         \
  X(shuffle_records, 0)          \
  X(zero_times_every, 0)         \
  X(backward_times_every, 0)     \
  X(drop_records_every, 0)       \
  X(records_stop, 0)             \
  X(sampling_stops_records, 0)   \
  X(foreign_buffers, 0)          \
  X(no_stall_reasons, 0)         \
  X(refused_attribute, 0)        \
  X(pcs_per_call, 0)             \
  X(dropped_samples_percent, 0)  \
  X(non_user_samples_percent, 0) \
  X(hardware_buffer_full, 0)     \
  X(scratch_buffer_full, 0)      \
  X(endless_remaining_pcs, 0)    \
  X(disable_hangs, 0)            \
  X(colliding_crcs, 0)           \
  X(ignore_crc_callback, 0)

struct Settings {
#define STANDIN_FIELD(name, value) int64_t name = value;
  STANDIN_SETTINGS(STANDIN_FIELD)
#undef STANDIN_FIELD
};

}  // namespace standin
