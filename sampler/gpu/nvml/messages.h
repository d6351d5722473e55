// What the recorder and the process that reads NVML say to each other, one message a packet.
#pragma once

#include <array>

#include "recording/device_state.h"

namespace sprof::sampler::nvml {

constexpr const char* kReaderFileName = "nvml-reader";
constexpr const char* kLibraryName = "libnvidia-ml.so.1";
// Another library to load, or "off".
constexpr const char* kLibraryVariable = "SPROF_NVML";
constexpr uint32_t kMaxDevices = 64;
constexpr uint32_t kMaxProcesses = 128;

// Asks for a reading of the device now, and then once a second.
struct Request {
  uint32_t device = 0;
  std::array<char, 48> uuid{};  // GPU-..., also for a MIG instance.
};

enum class Failure : uint32_t { kNone, kNoLibrary, kNoStart, kNoDevice, kNoAnswer };

struct Process {
  uint32_t pid = 0;  // In a container, perhaps the host's.
  recording::DeviceState::Value memory_bytes{};
  recording::DeviceState::Value utilization{};
};

struct Reply {
  Failure failure = Failure::kNone;
  std::array<char, 256> cause{};
  recording::DeviceState state{};  // On the monotonic clock, and with nothing about processes.
  std::optional<uint32_t> process_count{};
  std::array<Process, kMaxProcesses> processes{};
};

}  // namespace sprof::sampler::nvml
