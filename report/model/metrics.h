// What can be measured at a stack. Filters, views and formats know a metric only by its row.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/units.h"

namespace sprof::report {

// In the order of kMetricRows.
enum class Metric : uint8_t {
  kCpu,
  kWall,
  kGpu,
  kEvent,
  kMemory,
  kGpuMemory,
  kAllocated,
  kGilContention
};

// Each amount is summed over samples, stacks and threads.
struct Weights {
  uint64_t cpu_ns = 0;
  uint64_t system_ns = 0;  // Part of cpu_ns.
  uint64_t wall_ns = 0;
  uint64_t runnable_ns = 0;  // Part of wall_ns, as are the next two.
  uint64_t blocked_ns = 0;
  uint64_t gil_held_ns = 0;
  uint64_t gil_contention_ns = 0;  // The entry's thread waited while its stack held the GIL.
  uint64_t gpu_ns = 0;             // A share of a device's busy time.
  uint64_t events = 0;
  uint64_t host_bytes = 0;  // Live at one moment, as is the next.
  uint64_t gpu_bytes = 0;
  uint64_t allocated_bytes = 0;
  uint64_t in_steps_ns = 0;  // Part of the chosen metric's time. See Profile::steps_span.

  Weights& operator+=(const Weights& other) {
    cpu_ns += other.cpu_ns;
    system_ns += other.system_ns;
    wall_ns += other.wall_ns;
    runnable_ns += other.runnable_ns;
    blocked_ns += other.blocked_ns;
    gil_held_ns += other.gil_held_ns;
    gil_contention_ns += other.gil_contention_ns;
    gpu_ns += other.gpu_ns;
    events += other.events;
    host_bytes += other.host_bytes;
    gpu_bytes += other.gpu_bytes;
    allocated_bytes += other.allocated_bytes;
    in_steps_ns += other.in_steps_ns;
    return *this;
  }
  [[nodiscard]] uint64_t of(Metric metric) const;
  // For a metric that is no time, that is the time shown beside it.
  [[nodiscard]] uint64_t time_of(Metric metric) const;
  // The part of it that samples stand for.
  [[nodiscard]] uint64_t sampled(Metric metric) const;
  // Whether a view of that metric has a row for it.
  [[nodiscard]] bool counts_for(Metric metric) const;
};

struct Unit {
  std::string_view name;  // As pprof spells it.
  std::string (*format)(uint64_t amount);
};

constexpr Unit kNanoseconds = {"nanoseconds", format_duration};
constexpr Unit kPlainCount = {"count", format_count};
constexpr Unit kBytes = {"bytes", format_size};

// How a metric's amounts come about, which tells how exact they are.
enum class Origin : uint8_t {
  kThreadTime,  // Every recording has it, in samples of about one period each.
  kDeviceTime,  // Totals are exact, down to microseconds. Samples divide them among stacks.
  kCounted,     // Each sample carries what was counted since the last.
  kLive,        // What was held at one moment. Totals are counted, and samples divide them.
};

struct MetricRow {
  Metric metric;
  std::string_view id;       // For --metric and JSON.
  std::string_view heading;  // Of a column of text.
  // These three are empty where the recorded event's name stands for them, and for the id.
  std::string_view title{};         // On the page.
  std::string_view noun{};          // In a sentence.
  std::string_view after_amount{};  // As in "2.5 s of CPU time".
  Unit unit;
  Origin origin;
  uint64_t Weights::*amount;
  uint64_t Weights::*unsampled_part = nullptr;  // It rides on the samples around it.
  Metric beside;                                // The time that tables show next to it.
  bool is_offered = true;                       // Otherwise only some table of its own shows it.

  [[nodiscard]] constexpr bool is_time() const { return origin < Origin::kCounted; }
  [[nodiscard]] constexpr bool is_memory() const { return unit.name == kBytes.name; }
  [[nodiscard]] constexpr bool is_named_by_recording() const { return title.empty(); }
};

inline constexpr std::array kMetricRows = {
    MetricRow{.metric = Metric::kCpu,
              .id = "cpu",
              .heading = "CPU",
              .title = "CPU",
              .noun = "CPU time",
              .after_amount = "of CPU time",
              .unit = kNanoseconds,
              .origin = Origin::kThreadTime,
              .amount = &Weights::cpu_ns,
              .beside = Metric::kWall},
    MetricRow{.metric = Metric::kWall,
              .id = "wall",
              .heading = "WALL",
              .title = "Wall",
              .noun = "wall time",
              .after_amount = "of wall time",
              .unit = kNanoseconds,
              .origin = Origin::kThreadTime,
              .amount = &Weights::wall_ns,
              .unsampled_part = &Weights::runnable_ns,
              .beside = Metric::kCpu},
    MetricRow{.metric = Metric::kGpu,
              .id = "gpu",
              .heading = "GPU",
              .title = "GPU",
              .noun = "GPU time",
              .after_amount = "of GPU busy time",
              .unit = kNanoseconds,
              .origin = Origin::kDeviceTime,
              .amount = &Weights::gpu_ns,
              .beside = Metric::kWall},
    MetricRow{.metric = Metric::kEvent,
              .id = "event",
              .heading = "COUNT",
              .unit = kPlainCount,
              .origin = Origin::kCounted,
              .amount = &Weights::events,
              .beside = Metric::kCpu},
    MetricRow{.metric = Metric::kMemory,
              .id = "memory",
              .heading = "MEMORY",
              .title = "Memory",
              .noun = "memory",
              .after_amount = "of memory",
              .unit = kBytes,
              .origin = Origin::kLive,
              .amount = &Weights::host_bytes,
              .beside = Metric::kCpu},
    MetricRow{.metric = Metric::kGpuMemory,
              .id = "gpu-memory",
              .heading = "MEMORY",
              .title = "GPU memory",
              .noun = "GPU memory",
              .after_amount = "of GPU memory",
              .unit = kBytes,
              .origin = Origin::kLive,
              .amount = &Weights::gpu_bytes,
              .beside = Metric::kCpu},
    MetricRow{.metric = Metric::kAllocated,
              .id = "allocated",
              .heading = "ALLOCATED",
              .title = "Allocated",
              .noun = "allocations",
              .after_amount = "allocated",
              .unit = kBytes,
              .origin = Origin::kCounted,
              .amount = &Weights::allocated_bytes,
              .beside = Metric::kCpu},
    MetricRow{.metric = Metric::kGilContention,
              .id = "gil-contention",
              .heading = "WALL",
              .title = "GIL",
              .noun = "waiting for the GIL",
              .after_amount = "of waiting for the GIL",
              .unit = kNanoseconds,
              .origin = Origin::kThreadTime,
              .amount = &Weights::gil_contention_ns,
              .beside = Metric::kWall,
              .is_offered = false},
};

[[nodiscard]] constexpr const MetricRow& row_of(Metric metric) {
  return kMetricRows[static_cast<size_t>(metric)];
}

static_assert([] {
  for (size_t i = 0; i < kMetricRows.size(); ++i) {
    if (kMetricRows[i].metric != static_cast<Metric>(i)) return false;
  }
  return true;
}());

inline uint64_t Weights::of(Metric metric) const { return this->*row_of(metric).amount; }

inline uint64_t Weights::time_of(Metric metric) const {
  return of(row_of(metric).is_time() ? metric : row_of(metric).beside);
}

inline bool Weights::counts_for(Metric metric) const {
  return of(metric) != 0 || (!row_of(metric).is_memory() && time_of(metric) != 0);
}

inline uint64_t Weights::sampled(Metric metric) const {
  const auto part = row_of(metric).unsampled_part;
  return of(metric) - (part != nullptr ? this->*part : 0);
}

}  // namespace sprof::report
