#include "gpu/buffer_pool.h"

#include <algorithm>

#include "base/clock.h"
#include "gpu/mapping.h"

namespace sprof::gpu {

bool BufferPool::create() noexcept {
  if (memory_ == nullptr)
    memory_ = static_cast<uint8_t*>(map_zeros((kCount + kSpareCount) * kBufferSize));
  return memory_ != nullptr;
}

uint8_t* BufferPool::lend(bool insists) noexcept {
  Slot* slot = claim_any(kUsualCount, State::kFree);
  if (slot == nullptr && insists) {
    slot = claim_any(kCount, State::kFilled);
    if (slot != nullptr) {
      sacrificed_bytes_.fetch_add(slot->used);
    } else {
      slot = claim_any(kCount, State::kFree);
    }
  }
  if (slot == nullptr && !insists) return nullptr;
  if (slot == nullptr)
    return memory_ + (kCount + spares_lent_.fetch_add(1) % kSpareCount) * kBufferSize;
  slot->lent_ns.store(monotonic_ns());
  slot->state.store(State::kLent);
  return memory_of(*slot);
}

void BufferPool::take_back(uint8_t* buffer, size_t used, bool is_wanted) noexcept {
  const uint64_t offset = address_of(buffer) - address_of(memory_);
  if (offset >= (kCount + kSpareCount) * kBufferSize || offset % kBufferSize != 0) return;
  if (offset >= kCount * kBufferSize) {
    sacrificed_bytes_.fetch_add(used);
    ::madvise(buffer, kBufferSize, MADV_DONTNEED);
    return;
  }
  Slot& slot = slots_[offset / kBufferSize];
  if (!claim(slot, State::kLent)) return;
  slot.used = std::min(used, kBufferSize);
  slot.state.store(is_wanted ? State::kFilled : State::kFree);
}

uint64_t BufferPool::oldest_unread_ns() const noexcept {
  uint64_t oldest_ns = ~0ULL;
  for (const Slot& slot : slots_) {
    if (slot.state.load() != State::kFree) oldest_ns = std::min(oldest_ns, slot.lent_ns.load());
  }
  return oldest_ns;
}

bool BufferPool::has_lent() const noexcept {
  return std::ranges::any_of(slots_,
                             [](const Slot& slot) { return slot.state.load() == State::kLent; });
}

BufferPool::Slot* BufferPool::claim_any(size_t among, State from) noexcept {
  for (Slot& slot : std::span(slots_).first(among)) {
    if (claim(slot, from)) return &slot;
  }
  return nullptr;
}

}  // namespace sprof::gpu
