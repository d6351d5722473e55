#include "gpu/pc_sampling.h"

#include "base/clock.h"
#include "gpu/mapping.h"
#include "gpu/outbox.h"
#include "gpu/pc_context.h"

namespace sprof::gpu {
namespace {

// Reading while modules come and go has crashed CUPTI.
constexpr uint64_t kQuietAfterModuleNs = 300 * kNsPerMs;
// Lazy loading may never pause, and the buffer must not fill meanwhile.
constexpr uint64_t kLongestPauseNs = 3 * kNsPerSecond;
constexpr uint64_t kLongestWaitForDrainNs = 2 * kNsPerSecond;

// No thread waits for a slot without a deadline, as its holder may be inside CUPTI and waiting for
// that thread.
struct Slot {
  std::atomic<bool> held = false;
  std::atomic<CUcontext> context = nullptr;
  std::atomic<bool> module_was_unloaded = false;
  PcContext* sampling = nullptr;

  bool try_hold() { return !held.exchange(true); }
  void release() { held.store(false); }
};

constinit std::array<Slot, kMaxDevices> g_slots{};  // A device samples one context at a time.
constinit std::atomic<uint64_t> g_load_ns = 0;
constinit std::atomic<uint64_t> g_unload_ns = 0;
constinit std::atomic<bool> g_has_samples = false;
constinit std::atomic<uint64_t> g_samples_per_second = 0;
constinit uint64_t g_drained_ns = 0;

Slot* slot_of(CUcontext context) {
  for (Slot& slot : g_slots) {
    if (context != nullptr && slot.context.load() == context) return &slot;
  }
  return nullptr;
}

bool hold_soon(Slot& slot) {
  const uint64_t deadline_ns = monotonic_ns() + kLongestWaitForDrainNs;
  while (!slot.try_hold()) {
    if (monotonic_ns() > deadline_ns) return false;
    const timespec pause = to_timespec(kNsPerMs);
    ::nanosleep(&pause, nullptr);
  }
  return true;
}

void close(Slot& slot) {
  slot.sampling->disable();
  if (slot.sampling->samples() != 0) g_has_samples.store(true);
  ::munmap(slot.sampling, sizeof(PcContext));
  slot.sampling = nullptr;
  slot.context.store(nullptr);
}

// Our thread has no context of its own.
template <typename Action>
void in_context(Slot& slot, Action action) {
  CUcontext context = slot.context.load();
  if (context != nullptr && g_api.usable.load() && g_api.set_context != nullptr &&
      g_api.set_context(context) == CUDA_SUCCESS) {
    action();
    g_api.set_context(nullptr);
  }
  slot.release();
}

}  // namespace

void start_pc_sampling(CUcontext context, uint32_t device) noexcept {
  if (device >= kMaxDevices) return;
  Slot& slot = g_slots[device];
  if (slot.context.load() != nullptr || !hold_soon(slot)) return report(Problem::kPcBusy);
  auto* sampling = static_cast<PcContext*>(map_zeros(sizeof(PcContext)));
  if (sampling == nullptr) {
    check(CUPTI_ERROR_OUT_OF_MEMORY, "mmap", Problem::kPcFailed);
  } else if (sampling->enable(context, device)) {
    g_samples_per_second.store(sampling->samples_per_second());
    slot.sampling = sampling;
    slot.context.store(context);
  } else {
    ::munmap(sampling, sizeof(PcContext));
  }
  slot.release();
}

void stop_pc_sampling(CUcontext context) noexcept {
  Slot* slot = slot_of(context);
  if (slot == nullptr) return;
  if (!hold_soon(*slot)) return slot->context.store(nullptr);
  if (slot->context.load() == context) close(*slot);
  slot->release();
}

bool is_sampling_pcs() noexcept { return g_samples_per_second.load() != 0; }

void note_module_change(CUcontext context, bool is_unload) noexcept {
  (is_unload ? g_unload_ns : g_load_ns).store(monotonic_ns());
  Slot* slot = slot_of(context);
  // A new module may take the addresses of an old one, whose samples must be read first.
  if (slot == nullptr || !slot->module_was_unloaded.exchange(is_unload) || is_unload ||
      !slot->try_hold()) {
    return;
  }
  if (slot->context.load() == context) slot->sampling->drain();
  slot->release();
}

void drain_pc_samples() noexcept {
  const uint64_t now_ns = monotonic_ns();
  if (g_drained_ns == 0) g_drained_ns = now_ns;
  const bool is_overdue = now_ns > g_drained_ns + kLongestPauseNs;
  if (now_ns < g_unload_ns.load() + kQuietAfterModuleNs ||
      (now_ns < g_load_ns.load() + kQuietAfterModuleNs && !is_overdue)) {
    return;
  }
  g_drained_ns = now_ns;
  for (Slot& slot : g_slots) {
    if (slot.context.load() != nullptr && slot.try_hold()) {
      in_context(slot, [&] { slot.sampling->drain(); });
    }
  }
}

void finish_pc_sampling(uint64_t kernel_ns) noexcept {
  for (Slot& slot : g_slots) {
    if (slot.context.load() == nullptr || !hold_soon(slot)) continue;
    // The context may be gone already.
    if (slot.sampling != nullptr && slot.sampling->samples() != 0) g_has_samples.store(true);
    in_context(slot, [&] { close(slot); });
  }
  // Even if those kernels kept only one multiprocessor in a hundred busy, there would be hundreds.
  constexpr double kManySamples = 50'000;
  const double due = to_seconds(kernel_ns) * static_cast<double>(g_samples_per_second.load());
  if (!g_has_samples.load() && due > kManySamples) report(Problem::kPcSilent);
}

}  // namespace sprof::gpu
