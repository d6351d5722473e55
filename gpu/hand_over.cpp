#include "gpu/hand_over.h"

#include <dlfcn.h>

#include <cerrno>
#include <utility>

#include "gpu/cupti_api.h"
#include "gpu/outbox.h"

namespace sprof::gpu {
namespace {

// None takes more than four arguments, and each of those is a pointer. A client may begin with
// any of them, as activity records need no subscription.
using Entry = CUptiResult(void*, void*, void*, void*);
constexpr std::array kEntryNames = {"cuptiSubscribe", "cuptiSubscribe_v2",
                                    "cuptiActivityRegisterCallbacks",
                                    "cuptiActivityRegisterTimestampCallback", "cuptiFinalize"};

constinit std::array<Entry*, kEntryNames.size()> g_entries{};
constinit std::add_pointer_t<void()> g_step_aside = nullptr;
constinit std::atomic<bool> g_has_other_client = false;

template <size_t Index>
CUptiResult wrapper(void* first, void* second, void* third, void* fourth) {
  const int saved_errno = errno;
  g_has_other_client.store(true);
  g_step_aside();
  errno = saved_errno;
  return g_entries[Index](first, second, third, fourth);
}

}  // namespace

void watch_for_other_clients(void (*step_aside)()) noexcept {
  if (std::exchange(g_step_aside, step_aside) != nullptr) return;
  constexpr std::array<Entry*, kEntryNames.size()> kWrappers = {wrapper<0>, wrapper<1>, wrapper<2>,
                                                                wrapper<3>, wrapper<4>};
  std::array<agent::Wrapped, kEntryNames.size()> wrapped{};
  size_t count = 0;
  for (size_t i = 0; i < kEntryNames.size(); ++i) {
    g_entries[i] = reinterpret_cast<Entry*>(::dlsym(g_api.library, kEntryNames[i]));
    if (g_entries[i] == nullptr) continue;
    wrapped[count++] = {kEntryNames[i], reinterpret_cast<uint64_t>(g_entries[i]),
                        reinterpret_cast<uint64_t>(kWrappers[i])};
  }
  agent_link().wrap_functions(std::span(wrapped).first(count));
}

bool has_other_client() noexcept { return g_has_other_client.load(); }

// A flush is refused until some client has registered buffers.
void look_for_earlier_client() noexcept {
  if (g_api.cuptiActivityFlushAll(0) == CUPTI_SUCCESS) g_has_other_client.store(true);
}

}  // namespace sprof::gpu
