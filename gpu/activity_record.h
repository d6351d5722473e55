#pragma once

#include <cupti_activity.h>

#include <optional>

#include "base/bytes.h"
#include "sampler/protocol/gpu_messages.h"

namespace sprof::gpu {

struct ActivityRecord {
  uint64_t start_ns;
  uint64_t end_ns;
  const char* name;
  uint32_t device;
  uint32_t launch;
  bool is_transfer;
  bool is_in_graph;
};

[[nodiscard]] constexpr const char* copy_name(uint8_t kind) noexcept {
  switch (kind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA:
      return "[copy: host to device]";
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH:
      return kCopyToHost;
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOH:
      return "[copy: host to host]";
    case CUPTI_ACTIVITY_MEMCPY_KIND_PTOP:
      return "[copy: between devices]";
    default:
      return "[copy: on the device]";
  }
}

// Records grow from version to version, but these offsets have stood since CUDA 12.1. Nothing for
// a record of another kind.
[[nodiscard]] inline std::optional<ActivityRecord> decode(const CUpti_Activity* record) noexcept {
  const auto transfer = [&](const char* name, size_t launch_offset, size_t graph_offset) {
    return ActivityRecord{load<uint64_t>(record, 16),
                          load<uint64_t>(record, 24),
                          name,
                          load<uint32_t>(record, 32),
                          load<uint32_t>(record, launch_offset),
                          true,
                          load<uint32_t>(record, graph_offset) != 0};
  };
  switch (record->kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
      return ActivityRecord{load<uint64_t>(record, 16),      load<uint64_t>(record, 24),
                            load<const char*>(record, 104),  load<uint32_t>(record, 40),
                            load<uint32_t>(record, 92),      false,
                            load<uint32_t>(record, 156) != 0};
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      return transfer(copy_name(load<uint8_t>(record, 4)), 44, 72);
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      return transfer(copy_name(CUPTI_ACTIVITY_MEMCPY_KIND_PTOP), 60, 80);
    case CUPTI_ACTIVITY_KIND_MEMSET:
      return transfer("[memory set]", 44, 72);
    default:
      return std::nullopt;
  }
}

}  // namespace sprof::gpu
