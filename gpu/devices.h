#pragma once

#include <cstdint>

namespace sprof::gpu {

// Notes when a device was first used. It calls nothing, so any callback may use it.
void note_device(uint32_t device) noexcept;
// Tells the recorder which GPU it is, unless that has been done. On our thread.
void announce_device(uint32_t device) noexcept;
void announce_noted_devices() noexcept;
// For a new recorder.
void forget_devices() noexcept;

// Zeros where the driver does not say.
struct DeviceFacts {
  uint64_t cycles_per_second = 0;  // Of all multiprocessors together.
  uint64_t capability = 0;         // Ten times the major number, plus the minor.
};

// On our thread. False while the driver is not ready.
[[nodiscard]] bool learn_devices() noexcept;
// For callbacks, in which the driver must not be called. Our thread has as a rule been there long
// before; otherwise this waits for it, briefly.
[[nodiscard]] DeviceFacts facts_of(uint32_t device) noexcept;

}  // namespace sprof::gpu
