#include "base/ring_reader.h"

namespace sprof {

uint64_t RingReader::drain(const Consumer& consume, Unfinished unfinished) {
  const uint64_t start = tail_;
  const uint64_t head = cursors_->head.load(std::memory_order_acquire);
  waiting_ = false;
  if (head - tail_ > data_.size() || head % sizeof(RingRecordHeader) != 0) {
    ++damaged_;
    tail_ = round_up(tail_ + 1, data_.size()) + data_.size();
    cursors_->head.store(tail_);
    free_up_to(tail_);
    return 0;
  }

  while (tail_ != head) {
    const uint64_t offset = tail_ % data_.size();
    const auto* header = reinterpret_cast<const RingRecordHeader*>(data_.data() + offset);
    const uint64_t state =
        header->stamp.load(std::memory_order_acquire) ^ RingRecordHeader::reserved_stamp(tail_);
    if (state != RingRecordHeader::kCommitted && unfinished == Unfinished::kWait) {
      waiting_ = true;
      break;
    }
    const uint32_t size = header->size;
    const uint32_t type = header->type;
    const uint64_t footprint = RingRecordHeader::footprint(size);
    if (state > RingRecordHeader::kCommitted || footprint > head - tail_ ||
        footprint > data_.size() - offset) {
      ++damaged_;  // Without a size the next record cannot be found.
      tail_ = head;
      break;
    }
    if (state != RingRecordHeader::kCommitted) {
      ++damaged_;
    } else if (type != RingRecordHeader::kPadding) {
      consume(type, data_.subspan(offset + sizeof(RingRecordHeader), size));
    }
    free_up_to(tail_ + footprint);
  }
  free_up_to(tail_);
  const uint64_t freed = tail_ - start;
  rewind_if_empty();
  return freed;
}

void RingReader::free_up_to(uint64_t position) {
  tail_ = position;
  cursors_->tail.store(position, std::memory_order_release);
}

// Writers then reuse the same few pages, which spares them page faults and cache misses. The rest
// of the ring is touched only in a burst.
void RingReader::rewind_if_empty() {
  // Until the tail follows, writers see only the space before the old offset as free.
  constexpr uint64_t kLeastOffset = 256 * kKiB;
  if (tail_ % data_.size() < kLeastOffset) return;
  uint64_t expected_head = tail_;
  const uint64_t next_lap = round_up(tail_, data_.size());
  if (cursors_->head.compare_exchange_strong(expected_head, next_lap)) free_up_to(next_lap);
}

}  // namespace sprof
