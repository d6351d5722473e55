// What the agent offers sprof's GPU library, which finds it by name in the same process.
#pragma once

#include <initializer_list>

#include "base/bytes.h"

namespace sprof::agent {

enum class LinkState : uint32_t { kRecording, kPaused, kStopped };

// None of these waits.
struct GpuLink {
  uint64_t (*period_ns)() noexcept;
  LinkState (*state)() noexcept;
  // False if the ring has no room for it beside the CPU's samples.
  bool (*send)(std::initializer_list<Bytes> parts) noexcept;
  // Sends the calling thread's stack.
  void (*capture_launch)(uint32_t launch) noexcept;
};

constexpr const char* kGpuLinkSymbol = "sprof_gpu_link";

}  // namespace sprof::agent
