#include "gpu/pc_sampling.h"

#include <algorithm>

#include "base/clock.h"
#include "gpu/mapping.h"
#include "gpu/outbox.h"
#include "gpu/pc_context.h"

namespace sprof::gpu {
namespace {

// Reading while CUDA modules come and go has crashed CUPTI.
constexpr uint64_t kQuietAfterCudaModuleNs = 300 * kNsPerMs;
// Lazy loading may never pause, and the buffer must not fill meanwhile.
constexpr uint64_t kLongestPauseNs = 3 * kNsPerSecond;
constexpr uint64_t kLongestWaitForDrainNs = 2 * kNsPerSecond;

// Even if kernels kept only one multiprocessor in a hundred busy, hundreds of these would come.
constexpr double kManySamples = 50'000;

enum class Plan : uint8_t { kGoOn, kStop, kRestartWithDefaultPeriod };

// No thread waits for a slot without a deadline, as its holder may be inside CUPTI and waiting for
// that thread.
struct Slot {
  std::atomic<bool> held = false;
  std::atomic<CUcontext> context = nullptr;
  std::atomic<bool> cuda_module_was_unloaded = false;
  std::atomic<Plan> plan = Plan::kGoOn;
  PcContext* sampling = nullptr;
  uint32_t silent_drains = 0;

  bool try_hold() { return !held.exchange(true); }
  void release() { held.store(false); }
};

constinit std::array<Slot, kMaxDevices> g_slots{};  // A device samples one context at a time.
constinit std::atomic<uint64_t> g_load_ns = 0;
constinit std::atomic<uint64_t> g_unload_ns = 0;
constinit std::atomic<int> g_unloads = 0;  // Under way.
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

bool is_unloading() { return g_unloads.load() > 0; }

void close(Slot& slot) {
  slot.sampling->drain(is_unloading);
  slot.sampling->disable();
  if (slot.sampling->samples() != 0) g_has_samples.store(true);
  ::munmap(slot.sampling, sizeof(PcContext));
  slot.sampling = nullptr;
  slot.context.store(nullptr);
}

void open(Slot& slot, CUcontext context, Period period) {
  auto* sampling = static_cast<PcContext*>(map_zeros(sizeof(PcContext)));
  if (sampling == nullptr) {
    check(CUPTI_ERROR_OUT_OF_MEMORY, "mmap", Problem::kPcFailed);
  } else if (sampling->enable(context, static_cast<uint32_t>(&slot - g_slots.data()), period)) {
    g_samples_per_second.store(sampling->samples_per_second());
    slot.sampling = sampling;
    slot.silent_drains = 0;
    slot.plan.store(Plan::kGoOn);
    slot.context.store(context);
  } else {
    ::munmap(sampling, sizeof(PcContext));
  }
}

// An unload that has been announced lets no read begin, and waits for those that have.
void wait_for_reads() {
  for (Slot& slot : g_slots) {
    if (slot.context.load() != nullptr && hold_soon(slot)) slot.release();
  }
}

bool are_many_due(uint64_t kernel_ns) {
  return to_seconds(kernel_ns) * static_cast<double>(g_samples_per_second.load()) > kManySamples;
}

void drain(Slot& slot, uint64_t kernel_ns) {
  // CUPTI decodes samples a while after their kernel.
  constexpr uint32_t kManyDrains = 2;
  PcContext& sampling = *slot.sampling;
  sampling.drain(is_unloading);
  if (sampling.has_given_up()) return slot.plan.store(Plan::kStop);
  if (sampling.may_be_silenced_by_period() && are_many_due(kernel_ns) &&
      ++slot.silent_drains >= kManyDrains) {
    slot.plan.store(Plan::kRestartWithDefaultPeriod);
  }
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
  open(slot, context, Period::kChosen);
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

void note_cuda_module_change(CUcontext context, bool is_unload) noexcept {
  (is_unload ? g_unload_ns : g_load_ns).store(monotonic_ns());
  if (is_unload) wait_for_reads();
  Slot* slot = slot_of(context);
  // A new CUDA module may take the addresses of an old one, whose samples must be read first.
  if (slot == nullptr || !slot->cuda_module_was_unloaded.exchange(is_unload) || is_unload ||
      !slot->try_hold()) {
    return;
  }
  if (slot->context.load() == context) slot->sampling->drain(is_unloading);
  slot->release();
}

void begin_unload() noexcept {
  g_unloads.fetch_add(1);
  wait_for_reads();
}

void end_unload() noexcept {
  g_unload_ns.store(monotonic_ns());
  if (g_unloads.fetch_sub(1) <= 0) g_unloads.store(0);
}

bool awaits_idle_context(CUcontext context) noexcept {
  const Slot* slot = is_sampling_pcs() ? slot_of(context) : nullptr;
  return slot != nullptr && slot->plan.load() != Plan::kGoOn;
}

bool tend_idle_context(CUcontext context) noexcept {
  Slot* slot = slot_of(context);
  if (slot == nullptr || !slot->try_hold()) return false;
  const bool acts = slot->context.load() == context && !is_unloading();
  const bool restarts = acts && slot->plan.load() == Plan::kRestartWithDefaultPeriod;
  if (acts) close(*slot);
  if (restarts) open(*slot, context, Period::kDefault);
  slot->release();
  return restarts;
}

void drain_pc_samples(uint64_t kernel_ns) noexcept {
  const uint64_t now_ns = monotonic_ns();
  if (g_drained_ns == 0) g_drained_ns = now_ns;
  const bool is_overdue = now_ns > g_drained_ns + kLongestPauseNs;
  if (now_ns < g_load_ns.load() + kQuietAfterCudaModuleNs && !is_overdue) return;
  for (Slot& slot : g_slots) {
    if (slot.context.load() == nullptr || !slot.try_hold()) continue;
    in_context(slot, [&] {
      if (is_unloading() || now_ns < g_unload_ns.load() + kQuietAfterCudaModuleNs) return;
      g_drained_ns = now_ns;
      drain(slot, kernel_ns);
    });
  }
}

void stop_pc_sampling_soon() noexcept {
  for (Slot& slot : g_slots) slot.plan.store(Plan::kStop);
}

bool has_pc_sampling() noexcept {
  return std::ranges::any_of(
      g_slots, [](const Slot& slot) { return slot.context.load() != nullptr || slot.held.load(); });
}

void finish_pc_sampling(uint64_t kernel_ns) noexcept {
  for (Slot& slot : g_slots) {
    if (slot.context.load() == nullptr || !hold_soon(slot)) continue;
    // The context may be gone already.
    if (slot.sampling != nullptr && slot.sampling->samples() != 0) g_has_samples.store(true);
    in_context(slot, [&] { close(slot); });
  }
  if (!g_has_samples.load() && are_many_due(kernel_ns)) report(Problem::kPcSilent);
}

}  // namespace sprof::gpu
