#pragma once

#include <functional>
#include <unordered_map>
#include <vector>

#include "recording/stack_tables.h"

namespace sprof::sampler {

// Turns one device's intervals, which come in no order and from any process, into busy time: where
// n of them overlap, each gets 1/n. Memory is bounded, and no system call is made.
class BusyTimeline {
 public:
  // The sample's kind and device are left to the caller.
  using Emit = std::function<void(const recording::Sample& sample, const recording::Symbol& work)>;

  struct Gap {
    uint64_t from_ns;
    uint64_t to_ns;
    bool follows_read;   // A copy to the host was the last thing to end.
    uint32_t owner = 0;  // The thread that that was added with; zero if nothing has run yet.
  };
  // They come in order. A long one comes in pieces.
  using OnGap = std::function<void(const Gap& gap)>;

  // Time before `start_ns` is left out.
  BusyTimeline(uint64_t start_ns, Emit emit, OnGap on_gap)
      : start_ns_(start_ns), emit_(std::move(emit)), on_gap_(std::move(on_gap)) {}

  void add(uint64_t from_ns, uint64_t to_ns, uint32_t thread, const recording::Symbol& work);
  // No interval that starts before `horizon_ns` is still to come.
  void settle(uint64_t horizon_ns);

  // The length of what came for time that was already settled. It has no share of busy time.
  [[nodiscard]] uint64_t late_ns() const { return late_ns_; }

 private:
  struct Account {
    recording::Symbol work;
    recording::Sample sample;  // Of the current bin.
    uint64_t first_ns = 0;
    uint32_t intervals = 0;  // Waiting or running.
    bool in_bin = false;
    bool communicates = false;
    bool computes = false;
    bool reads = false;
  };
  struct Interval {
    uint64_t from_ns;
    uint64_t to_ns;
    Account* account;
  };

  void begin(const Interval& interval);
  void advance(uint64_t until_ns);
  void idle_until(uint64_t until_ns);
  void enter_bin();
  recording::Sample& charge(Account& account, uint64_t from_ns, uint64_t to_ns);
  void flush_bin();

  uint64_t start_ns_;
  Emit emit_;
  OnGap on_gap_;
  std::unordered_map<std::pair<uint64_t, uint64_t>, Account, IntHash> accounts_;
  std::vector<Interval> waiting_;
  std::vector<Interval> running_;
  std::vector<Account*> in_bin_;
  uint64_t cursor_ns_ = 0;  // All busy time before this has been shared out.
  uint64_t gap_cursor_ns_ = 0;
  bool follows_read_ = false;
  uint32_t last_owner_ = 0;
  uint64_t bin_end_ns_ = 0;
  uint64_t late_ns_ = 0;
};

}  // namespace sprof::sampler
