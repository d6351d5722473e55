#include "sampler/agent/capture/blas_callers.h"

#include <algorithm>

#include "base/clock.h"
#include "sampler/agent/core/channel.h"
#include "sampler/agent/core/system.h"
#include "sampler/agent/core/thread_list.h"

namespace sprof::agent {
namespace {

// The frame that holds the description has its return addresses on either side of it.
constexpr uint64_t kCopyBelowPointer = 32 * kKiB;

SPROF_THREAD_LOCAL uint64_t t_start_function = 0;

// Empty if the address is in no OpenBLAS.
MemoryRange openblas_around(uint64_t address) {
  const auto& bounds = g_channel.control().parallel.openblas_bounds;
  const size_t count = std::min<size_t>(bounds.count, bounds.items.size());
  for (size_t i = 0; i + 1 < count; i += 2) {
    const uint64_t start = ParallelLinks::address_in(bounds.items[i]);
    const uint64_t end = ParallelLinks::address_in(bounds.items[i + 1]);
    if (start != 0 && start <= address && address < end) return {start, end - start};
  }
  return {};
}

MemoryRange part_to_copy(MemoryRange stack, uint64_t inside) {
  const uint64_t end = stack.address + stack.size;
  // The lowest page may be a guard.
  uint64_t start =
      std::max({inside - kCopyBelowPointer, stack.address + kPageSize, end - kMaxStackCopy});
  start -= start % sizeof(uint64_t);
  return {start, end - std::min(start, end)};
}

}  // namespace

void note_start_function(uint64_t function) noexcept { t_start_function = function; }

void note_blas_call(const Registers& registers, uint64_t now_ns) noexcept {
  ListedThread* own = own_listing();
  if (own == nullptr || openblas_around(registers.pc()).size == 0) return;
  own->blas_call_sp.store(registers.sp());
  own->blas_call_ns.store(now_ns);
}

bool BlasCallerFinder::is_worker() noexcept { return openblas_around(t_start_function).size != 0; }

BlasCallerFinder::Candidates BlasCallerFinder::find(const Registers& registers, MemoryRange live,
                                                    uint64_t now_ns) noexcept {
  const MemoryRange library = openblas_around(t_start_function);
  const uint64_t top = (live.address + live.size) / sizeof(uint64_t) * sizeof(uint64_t);
  if (library.size == 0 || top <= registers.sp()) return {};
  const size_t count = std::min<size_t>((top - registers.sp()) / sizeof(uint64_t), kStackWords);
  std::memcpy(words_.data(), to_pointer(top - count * sizeof(uint64_t)), count * sizeof(uint64_t));
  // Without a return address in the library, it is in the loop that waits for work.
  if (std::ranges::none_of(std::span(words_).first(count),
                           [&](uint64_t word) { return word - library.address < library.size; })) {
    return {};
  }
  std::ranges::copy(registers.values, words_.begin() + count);
  const std::span words = std::span(words_).first(count + Registers::kCount);
  std::ranges::sort(words);

  size_t found = 0;
  bool has_more = false;
  const uint64_t lately_ns = kNsPerSecond + 10 * g_channel.config().period_ns;
  // Those that it points to come first.
  for (const bool wants_pointer : {true, false}) {
    for (const ListedThread& thread : listed_threads()) {
      const uint64_t size = thread.stack_size;
      const uint64_t bottom = thread.stack_address;
      const auto lowest = std::ranges::lower_bound(words, bottom);
      const bool has_pointer = lowest != words.end() && *lowest - bottom < size;
      const bool has_called = thread.blas_call_ns != 0 &&
                              thread.blas_call_ns + lately_ns > now_ns &&
                              thread.blas_call_sp - bottom < size;
      if (&thread == own_listing() || has_pointer != wants_pointer ||
          !(has_pointer || has_called)) {
        continue;
      }
      const uint64_t inside = std::min<uint64_t>(has_pointer ? *lowest : ~0ULL,
                                                 has_called ? thread.blas_call_sp.load() : ~0ULL);
      has_more |= found == candidates_.size();
      if (!has_more) candidates_[found++] = {thread.pthread, part_to_copy({bottom, size}, inside)};
    }
  }
  return {{candidates_.data(), found}, has_more};
}

}  // namespace sprof::agent
