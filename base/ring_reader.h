#pragma once

#include <functional>

#include "base/ring.h"

namespace sprof {

// The reading end of a ring. It trusts nothing in the shared memory.
class RingReader {
 public:
  using Consumer = std::function<void(uint32_t type, Bytes payload)>;
  enum class Unfinished {
    kWait,         // A writer may still commit the record.
    kSkipGarbage,  // Only one that has its stamp may still be committed.
    kSkip,         // Its writer is gone.
  };

  RingReader(RingCursors& cursors, std::span<std::byte> data) : cursors_(&cursors), data_(data) {}

  // Passes on, in order, at least the records reserved before the call. Returns the bytes freed.
  uint64_t drain(const Consumer& consume, Unfinished unfinished);

  // Whether the last drain stopped at a record that was not committed.
  [[nodiscard]] bool waiting() const { return waiting_; }
  // Records, or runs of them, that were abandoned or overwritten.
  [[nodiscard]] uint64_t damaged() const { return damaged_; }

 private:
  void read_until(uint64_t end, const Consumer& consume, Unfinished unfinished);
  [[nodiscard]] const RingRecordHeader& header_at(uint64_t position) const;
  [[nodiscard]] uint64_t state_at(uint64_t position) const;
  void free_up_to(uint64_t position);
  void rewind_if_empty();

  RingCursors* cursors_;
  std::span<std::byte> data_;
  uint64_t tail_ = 0;
  uint64_t damaged_ = 0;
  bool waiting_ = false;
};

}  // namespace sprof
