// malloc and its kin. A call that is not sampled costs a subtraction or a load, and a jump.
#include "sampler/agent/memory/heap_hooks.h"

#include <tuple>
#include <utility>

#include "sampler/agent/core/channel.h"
#include "sampler/agent/memory/blocks.h"
#include "sampler/agent/memory/object_hooks.h"
#include "sampler/agent/torch/job_symbols.h"
#include "sampler/agent/torch/own_frames.h"

namespace sprof::agent {
namespace {

void free_first_block(void* block);

// A thread's first allocation is always due, and finds these.
struct Allocator {
  void* (*malloc)(size_t) = nullptr;
  void* (*calloc)(size_t, size_t) = nullptr;
  void* (*realloc)(void*, size_t) = nullptr;
  void* (*memalign)(size_t, size_t) = nullptr;
  void* (*aligned_alloc)(size_t, size_t) = nullptr;
  int (*posix_memalign)(void**, size_t, size_t) = nullptr;
  void (*free)(void*) = free_first_block;
};

constinit Allocator g_next;
constinit std::atomic<bool> g_has_next = false;
constinit std::atomic<bool> g_samples_heap = false;
SPROF_THREAD_LOCAL bool t_is_looking_up = false;

void* wrap_malloc(size_t size) noexcept asm("sprof_malloc");
void* wrap_calloc(size_t count, size_t size) noexcept asm("sprof_calloc");
void* wrap_realloc(void* block, size_t size) noexcept asm("sprof_realloc");
void* wrap_memalign(size_t alignment, size_t size) noexcept asm("sprof_memalign");
void* wrap_aligned_alloc(size_t alignment, size_t size) noexcept asm("sprof_aligned_alloc");
int wrap_posix_memalign(void** block, size_t alignment, size_t size) noexcept
    asm("sprof_posix_memalign");
void wrap_free(void* block) noexcept asm("sprof_free");

template <typename Visit>
void for_each_function(Visit visit) {
  visit("free", g_next.free, wrap_free);
  visit("malloc", g_next.malloc, wrap_malloc);
  visit("calloc", g_next.calloc, wrap_calloc);
  visit("realloc", g_next.realloc, wrap_realloc);
  visit("memalign", g_next.memalign, wrap_memalign);
  visit("aligned_alloc", g_next.aligned_alloc, wrap_aligned_alloc);
  visit("posix_memalign", g_next.posix_memalign, wrap_posix_memalign);
}

// False for the calloc that dlsym makes in an old glibc, and can do without.
bool look_up_next() {
  if (g_has_next) return true;
  if (std::exchange(t_is_looking_up, true)) return false;
  for_each_function([]<typename Function>(const char* name, Function& next, auto /*wrapper*/) {
    next = reinterpret_cast<Function>(::dlsym(RTLD_NEXT, name));
  });
  t_is_looking_up = false;
  return g_has_next = true;
}

void free_first_block(void* block) {
  if (block != nullptr && look_up_next()) g_next.free(block);
}

template <typename Allocate>
__attribute__((noinline)) void* allocate_due(uint64_t size, Allocate allocate,
                                             uint64_t resized = 0) {
  if (!look_up_next()) return nullptr;
  if (!g_samples_heap.load(std::memory_order_relaxed)) {
    t_heap_countdown.resume(kMiB);
    return allocate();
  }
  // An allocator may call another of its functions through us.
  void* const block = allocate_unseen(size, allocate);
  if (block == nullptr && size != 0) {
    if (errno == ENOMEM) note_refusal(size, {});
    return block;
  }
  add_block(address_of(block), draw_block(t_heap_countdown, Pool::kHeap, size), {},
            t_heap_countdown, resized);
  return block;
}

__attribute__((noinline)) void free_sampled(void* block) {
  remove_block(address_of(block), {});
  g_next.free(block);
}

__attribute__((noinline)) void* reallocate_sampled(void* block, size_t size) {
  const uint64_t address = address_of(block);
  const uint64_t aside = block != nullptr ? address | 1 : 0;
  rename_block(address, aside);
  void* const resized = allocate_due(
      size, [=] { return g_next.realloc(block, size); }, aside);
  if (resized == nullptr && size != 0) {
    rename_block(aside, address);
  } else {
    remove_block(aside, {});
  }
  return resized;
}

void* wrap_malloc(size_t size) noexcept {
  if (!t_heap_countdown.is_due(size)) [[likely]]
    return g_next.malloc(size);
  return allocate_due(size, [=] { return g_next.malloc(size); });
}

void* wrap_calloc(size_t count, size_t size) noexcept {
  if (!t_heap_countdown.is_due(count * size)) [[likely]]
    return g_next.calloc(count, size);
  return allocate_due(count * size, [=] { return g_next.calloc(count, size); });
}

void* wrap_realloc(void* block, size_t size) noexcept {
  if (may_be_sampled(address_of(block))) return reallocate_sampled(block, size);
  if (!t_heap_countdown.is_due(size)) [[likely]]
    return g_next.realloc(block, size);
  return allocate_due(size, [=] { return g_next.realloc(block, size); });
}

void* wrap_memalign(size_t alignment, size_t size) noexcept {
  if (!t_heap_countdown.is_due(size)) return g_next.memalign(alignment, size);
  return allocate_due(size, [=] { return g_next.memalign(alignment, size); });
}

void* wrap_aligned_alloc(size_t alignment, size_t size) noexcept {
  if (!t_heap_countdown.is_due(size)) return g_next.aligned_alloc(alignment, size);
  return allocate_due(size, [=] { return g_next.aligned_alloc(alignment, size); });
}

// Tensors come from here, and PyTorch's own function throws past our hook when one is refused.
int wrap_posix_memalign(void** block, size_t alignment, size_t size) noexcept {
  if (!t_heap_countdown.is_due(size)) [[likely]] {
    const int error = g_next.posix_memalign(block, alignment, size);
    if (error == ENOMEM && g_samples_heap) note_refusal(size, {});
    return error;
  }
  const int saved_errno = errno;
  int error = ENOMEM;
  allocate_due(size, [&] {
    errno = error = g_next.posix_memalign(block, alignment, size);
    return error == 0 ? *block : nullptr;
  });
  errno = saved_errno;
  return error;
}

void wrap_free(void* block) noexcept {
  if (!may_be_sampled(address_of(block))) [[likely]]
    return g_next.free(block);
  return free_sampled(block);
}

// The user's preloaded libraries come before us. Only a real allocator among them can be wrapped:
// one that passes calls on would pass them back to us.
void wrap_preloaded_allocator() {
  const uint64_t first_malloc = find_before_agent("malloc");
  if (first_malloc == 0 ||
      std::ranges::none_of(std::array{"mallctl", "tc_malloc", "mi_malloc"}, [&](const char* sign) {
        return find_beside(first_malloc, sign) != 0;
      })) {
    return;
  }
  std::array<Wrapped, sizeof(Allocator) / sizeof(void*)> hooks{};
  size_t count = 0;
  for_each_function([&]<typename Function>(const char* name, Function& next, auto wrapper) {
    const uint64_t function = find_beside(first_malloc, name);
    if (function == 0) return;
    next = to_pointer<std::remove_pointer_t<Function>>(function);
    hooks[count++] = {name, function, reinterpret_cast<uint64_t>(wrapper)};
  });
  wrap_functions(std::span(hooks).first(count));
}

bool calls_reach_us() {
  const auto allocate = reinterpret_cast<void* (*)(size_t)>(::dlsym(RTLD_DEFAULT, "malloc"));
  const auto release = reinterpret_cast<void (*)(void*)>(::dlsym(RTLD_DEFAULT, "free"));
  t_heap_countdown = {};
  release(allocate(1));
  return t_heap_countdown.left() != 0;
}

}  // namespace

#define SPROF_EXPORT_AS(name)                                   \
  SPROF_EXPORT decltype(wrap_##name) exported_##name asm(#name) \
      __attribute__((alias("sprof_" #name)))

SPROF_EXPORT_AS(malloc);
SPROF_EXPORT_AS(calloc);
SPROF_EXPORT_AS(realloc);
SPROF_EXPORT_AS(memalign);
SPROF_EXPORT_AS(aligned_alloc);
SPROF_EXPORT_AS(posix_memalign);
SPROF_EXPORT_AS(free);

void prepare_heap_hooks() noexcept { look_up_next(); }

void watch_heap(bool is_preloaded) noexcept {
  constinit static bool has_tried = false;
  if (find_in_job("PyMem_SetAllocator") == 0) return;
  if (!std::exchange(has_tried, true)) {
    std::ignore = OwnFrame::top();  // Its first call takes the loader's lock.
    if (is_preloaded) wrap_preloaded_allocator();
    g_samples_heap = calls_reach_us();
    t_heap_countdown = {};
    if (g_samples_heap) watch_python_objects();
  }
  g_channel.control().memory.hides_heap = g_samples_heap ? 0 : 1;
}

}  // namespace sprof::agent
