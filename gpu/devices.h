#pragma once

#include <cuda.h>

#include <cstdint>

namespace sprof::gpu {

// Notes when a device was first used. It calls nothing, so any callback may use it.
void note_device(uint32_t device) noexcept;
// Tells the recorder which GPU it is, unless that has been done. It asks the driver.
void announce_device(uint32_t device) noexcept;
void announce_noted_devices() noexcept;
// For a new recorder.
void forget_devices() noexcept;

// Zero if unknown.
[[nodiscard]] uint64_t device_attribute(uint32_t device, CUdevice_attribute attribute) noexcept;

}  // namespace sprof::gpu
