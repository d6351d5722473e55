#include "base/ring_reader.h"

namespace sprof {
namespace {

// Until the tail follows a rewind, writers see only the space before the old offset as free.
constexpr uint64_t kLeastRewindOffset = 256 * kKiB;
// A reader that has not caught up after this much is slower than the writers.
constexpr uint64_t kLongestCatchUp = 1 * kMiB;

bool could_be_head(uint64_t head, uint64_t tail, size_t capacity) {
  return head - tail <= capacity && head % sizeof(RingRecordHeader) == 0;
}

}  // namespace

uint64_t RingReader::drain(const Consumer& consume, Unfinished unfinished) {
  const uint64_t start = tail_;
  const uint64_t head = cursors_->head.load(std::memory_order_acquire);
  if (!could_be_head(head, tail_, data_.size())) {
    // The records' stamps still tell how far the writers had come.
    read_until(tail_ + data_.size(), consume, Unfinished::kWait);
    waiting_ = false;
    ++damaged_;
    tail_ = round_up(tail_ + 1, data_.size()) + data_.size();
    cursors_->head.store(tail_);
    free_up_to(tail_);
    return 0;
  }
  read_until(head, consume, unfinished);
  // Only an empty ring can be rewound, and busy writers add to it during every drain.
  while (!waiting_ && tail_ % data_.size() >= kLeastRewindOffset &&
         tail_ - head < kLongestCatchUp) {
    const uint64_t newer_head = cursors_->head.load(std::memory_order_acquire);
    if (newer_head == tail_ || !could_be_head(newer_head, tail_, data_.size())) break;
    read_until(newer_head, consume, Unfinished::kWait);
  }
  free_up_to(tail_);
  const uint64_t freed = tail_ - start;
  rewind_if_empty();
  return freed;
}

void RingReader::read_until(uint64_t end, const Consumer& consume, Unfinished unfinished) {
  waiting_ = false;
  while (tail_ != end) {
    const uint64_t state = state_at(tail_);
    if (state == 0 ? unfinished != Unfinished::kSkip
                   : state != RingRecordHeader::kCommitted && unfinished == Unfinished::kWait) {
      waiting_ = true;
      return;
    }
    const uint64_t offset = tail_ % data_.size();
    const uint32_t size = header_at(tail_).size;
    const uint32_t type = header_at(tail_).type;
    const uint64_t footprint = RingRecordHeader::footprint(size);
    if (state > RingRecordHeader::kCommitted || footprint > end - tail_ ||
        footprint > data_.size() - offset) {
      ++damaged_;
      // Without a size, the next record is found by its stamp.
      do {
        tail_ += sizeof(RingRecordHeader);
      } while (tail_ != end && state_at(tail_) > RingRecordHeader::kCommitted);
      continue;
    }
    if (state != RingRecordHeader::kCommitted) {
      ++damaged_;
    } else if (type != RingRecordHeader::kPadding) {
      consume(type, data_.subspan(offset + sizeof(RingRecordHeader), size));
    }
    free_up_to(tail_ + footprint);
  }
}

const RingRecordHeader& RingReader::header_at(uint64_t position) const {
  return *reinterpret_cast<const RingRecordHeader*>(data_.data() + position % data_.size());
}

// Zero for a record that is reserved, kCommitted for one that is whole, and more for no record.
uint64_t RingReader::state_at(uint64_t position) const {
  return header_at(position).stamp.load(std::memory_order_acquire) ^
         RingRecordHeader::reserved_stamp(position);
}

void RingReader::free_up_to(uint64_t position) {
  tail_ = position;
  cursors_->tail.store(position, std::memory_order_release);
}

// Writers then reuse the same few pages, which spares them page faults and cache misses. The rest
// of the ring is touched only in a burst.
void RingReader::rewind_if_empty() {
  if (tail_ % data_.size() < kLeastRewindOffset) return;
  uint64_t expected_head = tail_;
  const uint64_t next_lap = round_up(tail_, data_.size());
  if (cursors_->head.compare_exchange_strong(expected_head, next_lap)) free_up_to(next_lap);
}

}  // namespace sprof
