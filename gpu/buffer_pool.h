#pragma once

#include <array>
#include <atomic>
#include <span>

#include "base/bytes.h"

namespace sprof::gpu {

// The buffers that CUPTI fills with activity records. It takes no lock. The lowest free buffer is
// lent first, so only as many become resident as were ever needed at once.
class BufferPool {
 public:
  // Small, as one unfinished record holds back all the others in its buffer.
  static constexpr size_t kBufferSize = 256 * kKiB;

  [[nodiscard]] bool create() noexcept;

  // Null if none is free. If the caller cannot take no for an answer, unread
  // records are sacrificed, after that the pool's reserve is lent, and at last a buffer whose
  // records are all lost.
  [[nodiscard]] uint8_t* lend(bool insists) noexcept;
  // Ignores a buffer that is not ours.
  void take_back(uint8_t* buffer, size_t used, bool is_wanted) noexcept;

  // Passes on the buffer that was filled first, and frees it. False if there is none. One thread
  // only.
  template <typename Read>
  bool read_one(Read read) noexcept {
    Slot* oldest = nullptr;
    for (Slot& slot : slots_) {
      if (slot.state.load() == State::kFilled &&
          (oldest == nullptr || slot.lent_ns < oldest->lent_ns)) {
        oldest = &slot;
      }
    }
    if (oldest == nullptr) return false;
    if (!claim(*oldest, State::kFilled)) return true;
    read(std::span(memory_of(*oldest), oldest->used));
    oldest->state.store(State::kFree);
    return true;
  }

  // When the oldest buffer that has yet to be read was lent; the largest value if there is none.
  [[nodiscard]] uint64_t oldest_unread_ns() const noexcept;
  [[nodiscard]] bool has_lent() const noexcept;
  [[nodiscard]] uint64_t take_sacrificed_bytes() noexcept { return sacrificed_bytes_.exchange(0); }

 private:
  static constexpr size_t kUsualCount = 160;
  static constexpr size_t kCount = 256;
  static constexpr size_t kSpareCount = 2048;  // Address space only; they are never read.

  enum class State : uint8_t { kFree, kClaimed, kLent, kFilled };
  struct Slot {
    std::atomic<State> state = State::kFree;
    std::atomic<uint64_t> lent_ns = 0;
    size_t used = 0;
  };

  static bool claim(Slot& slot, State from) noexcept {
    return slot.state.load(std::memory_order_relaxed) == from &&
           slot.state.compare_exchange_strong(from, State::kClaimed);
  }
  Slot* claim_any(size_t among, State from) noexcept;
  [[nodiscard]] uint8_t* memory_of(const Slot& slot) const noexcept {
    return memory_ + static_cast<size_t>(&slot - slots_.data()) * kBufferSize;
  }

  uint8_t* memory_ = nullptr;
  std::array<Slot, kCount> slots_{};
  std::atomic<size_t> spares_lent_ = 0;
  std::atomic<uint64_t> sacrificed_bytes_ = 0;
};

}  // namespace sprof::gpu
