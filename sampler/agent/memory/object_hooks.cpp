// Python carves objects of up to 512 bytes from its own arenas. Whoever happens to need a new arena
// need not be who filled the others, so the objects themselves are sampled. A sampled one is made
// just too large for an arena, and free() then sees its end: Python's own free needs no hook.
#include "sampler/agent/memory/object_hooks.h"

#include <algorithm>

#include "sampler/agent/memory/blocks.h"
#include "sampler/agent/memory/heap_hooks.h"
#include "sampler/agent/torch/job_symbols.h"

namespace sprof::agent {
namespace {

constexpr size_t kLargestSmallObject = 512;
constexpr size_t kLeastArenaSize = 256 * kKiB;
constexpr std::array kDomains = {1, 2};  // PYMEM_DOMAIN_MEM and PYMEM_DOMAIN_OBJ.

// PyMemAllocatorEx and PyObjectArenaAllocator.
struct ObjectAllocator {
  void* context;
  void* (*malloc)(void*, size_t);
  void* (*calloc)(void*, size_t, size_t);
  void* realloc;
  void* free;
};
struct ArenaAllocator {
  void* context;
  void* (*allocate)(void*, size_t);
  void* free;
};

constinit JobFunction<void(int, ObjectAllocator*)> g_get("PyMem_GetAllocator");
constinit JobFunction<void(int, ObjectAllocator*)> g_set("PyMem_SetAllocator");
constinit JobFunction<void(ArenaAllocator*)> g_get_arenas("PyObject_GetArenaAllocator");
constinit JobFunction<void(ArenaAllocator*)> g_set_arenas("PyObject_SetArenaAllocator");
constinit JobFunction<const char*()> g_allocator_name("_PyMem_GetCurrentAllocatorName");

constinit ObjectAllocator g_pymalloc{};
constinit ArenaAllocator g_arenas{};
SPROF_THREAD_LOCAL Countdown t_countdown;

// A loop that only makes and drops objects should not pay for the hook. So it comes off once this
// much was allocated without a new arena, and stays on for longer each time that one follows.
constinit std::atomic<uint64_t> g_patience = 32 * kMiB;
constinit std::atomic<uint64_t> g_since_arena = 0;

void* hook_malloc(void* context, size_t size);

// Another hook, such as tracemalloc's, may have been put over ours.
void unhook() {
  const auto is_ours = [](int domain) {
    ObjectAllocator current{};
    g_get.get()(domain, &current);
    return current.malloc == hook_malloc;
  };
  if (!std::ranges::all_of(kDomains, is_ours)) return;
  for (const int domain : kDomains) g_set.get()(domain, &g_pymalloc);
}

template <typename Allocate>
__attribute__((noinline)) void* allocate_due(size_t size, Allocate allocate) {
  const Draw draw = draw_block(t_countdown, Pool::kObjects, size);
  if (draw.bytes == 0 || size == 0 || size > kLargestSmallObject) return allocate(size);
  if ((g_since_arena += draw.bytes) > g_patience) unhook();
  void* const object =
      allocate_unseen(kLargestSmallObject + 1, [&] { return allocate(kLargestSmallObject + 1); });
  add_block(address_of(object), draw, {Pool::kObjects}, t_countdown);
  return object;
}

void* hook_malloc(void* context, size_t size) {
  if (!t_countdown.is_due(size)) [[likely]]
    return g_pymalloc.malloc(context, size);
  return allocate_due(size, [=](size_t wanted) { return g_pymalloc.malloc(context, wanted); });
}

void* hook_calloc(void* context, size_t count, size_t size) {
  if (size_t bytes = 0; !__builtin_mul_overflow(count, size, &bytes) && t_countdown.is_due(bytes))
    return allocate_due(bytes,
                        [=](size_t wanted) { return g_pymalloc.calloc(context, 1, wanted); });
  return g_pymalloc.calloc(context, count, size);
}

// Python has that name only for its own allocator with no hook on it, ours included.
void hook() {
  const char* const name = g_allocator_name.get()();
  if (name == nullptr || std::string_view(name) != "pymalloc") return;
  g_patience = std::min<uint64_t>(g_patience * 8, 1ULL << 56);
  g_get.get()(kDomains[0], &g_pymalloc);
  ObjectAllocator hooked = g_pymalloc;
  hooked.malloc = hook_malloc;
  hooked.calloc = hook_calloc;
  for (const int domain : kDomains) g_set.get()(domain, &hooked);
}

void* hook_arena(void* context, size_t size) {
  void* const arena = g_arenas.allocate(context, size);
  if (arena == nullptr) {
    note_refusal(size, {Pool::kObjects});
  } else if (size >= kLeastArenaSize) {
    g_since_arena = 0;
    hook();
  }
  return arena;
}

}  // namespace

void watch_python_objects() noexcept {
  if (g_get.get() == nullptr || g_set.get() == nullptr || g_get_arenas.get() == nullptr ||
      g_set_arenas.get() == nullptr || g_allocator_name.get() == nullptr) {
    return;
  }
  g_get_arenas.get()(&g_arenas);
  ArenaAllocator hooked = g_arenas;
  hooked.allocate = hook_arena;
  g_set_arenas.get()(&hooked);
}

}  // namespace sprof::agent
