// A ring of variable-length records in shared memory: many writers, one reader, no locks.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>

#include "base/bytes.h"

namespace sprof {

// Positions only ever grow. The offset in the ring is the position modulo its capacity.
struct RingCursors {
  alignas(64) std::atomic<uint64_t> head;  // Writers reserve from here.
  alignas(64) std::atomic<uint64_t> tail;  // The reader has freed everything before this.
};

struct RingRecordHeader {
  // Derived from the position, so that bytes left from an earlier lap never pass for a record.
  std::atomic<uint64_t> stamp;
  uint32_t size;  // Of the payload.
  uint32_t type;

  static constexpr uint32_t kPadding = 0;
  static constexpr uint64_t kCommitted = 1;

  static constexpr uint64_t reserved_stamp(uint64_t position) noexcept {
    return position ^ 0x5370726f66526e60ULL;
  }
  static constexpr uint64_t footprint(uint64_t payload_size) noexcept {
    return round_up(sizeof(RingRecordHeader) + payload_size, sizeof(RingRecordHeader));
  }
};

// Async-signal-safe, and never waits for the reader or another writer. It writes only inside the
// ring, whatever the cursors hold.
class RingWriter {
 public:
  constexpr RingWriter() = default;
  // The size of `data` is a power of two.
  RingWriter(RingCursors& cursors, std::span<std::byte> data) noexcept
      : cursors_(&cursors), data_(data) {}

  // Space for a payload, to be passed to commit(); null if the ring is full. `type` is not zero.
  [[nodiscard]] std::byte* reserve(uint32_t type, size_t size) const noexcept {
    const uint64_t footprint = RingRecordHeader::footprint(size);
    for (;;) {
      // The tail is read first so that it cannot be ahead of the head. Acquiring it orders our
      // writes after the reader's use of that space.
      const uint64_t tail = cursors_->tail.load(std::memory_order_acquire);
      uint64_t head = cursors_->head.load(std::memory_order_relaxed);
      const uint64_t room_to_end = data_.size() - offset_of(head);
      const uint64_t padding = footprint > room_to_end ? room_to_end : 0;
      if (head - tail > data_.size() || head - tail + padding + footprint > data_.size()) {
        if (cursors_->tail.load(std::memory_order_relaxed) == tail) return nullptr;
        continue;
      }
      if (!cursors_->head.compare_exchange_weak(head, head + padding + footprint)) continue;
      if (padding != 0) {
        commit(open_record(head, RingRecordHeader::kPadding, padding - sizeof(RingRecordHeader)));
      }
      return open_record(head + padding, type, size);
    }
  }

  static void commit(std::byte* payload) noexcept {
    auto* header = reinterpret_cast<RingRecordHeader*>(payload) - 1;
    header->stamp.fetch_or(RingRecordHeader::kCommitted, std::memory_order_release);
  }

  [[nodiscard]] uint64_t used() const noexcept {
    const uint64_t tail = cursors_->tail.load(std::memory_order_acquire);
    return cursors_->head.load(std::memory_order_relaxed) - tail;
  }

 private:
  [[nodiscard]] uint64_t offset_of(uint64_t position) const noexcept {
    return position & (data_.size() - sizeof(RingRecordHeader));
  }

  [[nodiscard]] std::byte* open_record(uint64_t position, uint32_t type,
                                       size_t size) const noexcept {
    auto* header = reinterpret_cast<RingRecordHeader*>(data_.data() + offset_of(position));
    header->size = static_cast<uint32_t>(size);
    header->type = type;
    header->stamp.store(RingRecordHeader::reserved_stamp(position), std::memory_order_release);
    return reinterpret_cast<std::byte*>(header + 1);
  }

  RingCursors* cursors_ = nullptr;
  std::span<std::byte> data_;
};

}  // namespace sprof
