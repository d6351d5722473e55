#pragma once

#include "base/int_map.h"
#include "symbolizer/code_follower.h"

namespace sprof::symbolizer {

// Code that only a process's memory holds: what it generated, or loaded from a file that is gone.
// Pages are kept, as the process may end before its last samples are unwound.
class LiveCode {
 public:
  // Returns how many bytes it could read.
  using Read = std::function<size_t(RuntimeAddress address, std::span<std::byte> out)>;

  explicit LiveCode(Read read) : read_(std::move(read)) {}
  LiveCode(const LiveCode&) = delete;
  LiveCode& operator=(const LiveCode&) = delete;
  ~LiveCode();

  // As CodeFollower::rule_at, for the code that is there now.
  [[nodiscard]] UnwindRule rule_at(RuntimeAddress pc, bool after_call);
  [[nodiscard]] Call::Kind call_before(RuntimeAddress return_address);
  // Whether it has never looked at this address.
  [[nodiscard]] bool is_new(RuntimeAddress address) const {
    return pages_.count(address.value / kPageSize) == 0;
  }
  // Zero if unreadable.
  [[nodiscard]] uint64_t word(RuntimeAddress address) const;

  // From now on each page is compared with the process again, once. Call it for each stack.
  void look_afresh();

 private:
  struct Page {
    std::vector<std::byte> bytes;  // With the start of the next, for an instruction across the two.
    uint64_t look = 0;
  };

  Bytes code_at(uint64_t address);
  void forget();

  Read read_;
  IntMap<Page> pages_;
  CodeFollower follower_;
  uint64_t look_ = 1;
  bool has_changed_ = false;
};

}  // namespace sprof::symbolizer
