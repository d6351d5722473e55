#pragma once

#include <functional>
#include <span>
#include <vector>

#include "sampler/accounting/place.h"

namespace sprof::sampler {

[[nodiscard]] inline uint64_t excess(uint64_t value, uint64_t over) {
  return value - std::min(value, over);
}

// `whole` must not be zero.
[[nodiscard]] inline uint64_t part_of(uint64_t amount, uint64_t part, uint64_t whole) {
  return static_cast<uint64_t>(static_cast<__uint128_t>(amount) * part / whole);
}

// A thread at a place, and the time that this stands for.
struct Sighting {
  PlacePtr place;
  uint64_t time_ns = 0;
  uint64_t ns = 0;
  bool is_exact = false;      // A clock measured `ns`. Otherwise it is the sampling period.
  uint64_t spare_ns = 0;      // What it covers beyond `ns`, if its weight has been lowered.
  bool is_beside_us = false;  // It was queueing for the core that the look was made from.
};

[[nodiscard]] inline uint64_t total_ns(std::span<const Sighting> sightings) {
  uint64_t ns = 0;
  for (const Sighting& sighting : sightings) ns += sighting.ns;
  return ns;
}

// One kind of a thread's time, and the sightings that will share it.
//
// The rule for what they do not explain: sightings stretch by half and two periods at most. What
// is over waits for the next division, and after that it is the remainder, which has no place.
class Pot {
 public:
  // The place is null for the remainder.
  using Pay = std::function<void(const Sighting& share)>;

  void add(Sighting sighting);
  // Whether to put a division off. Among a few sightings, one with a lowered weight would get too
  // much whenever chance left it alone.
  [[nodiscard]] bool should_wait(uint64_t total_ns, uint64_t now_ns, uint64_t period_ns) const;
  // Shares out as much of the running total `total_ns` as has not been paid.
  void divide(uint64_t total_ns, uint64_t now_ns, uint64_t period_ns, const Pay& pay);
  // The last place seen may have `tail_ns` of what is still unpaid, and the rest is the remainder.
  void close(uint64_t total_ns, uint64_t now_ns, uint64_t tail_ns, const Pay& pay);
  // The next division does not stretch, as sightings are known to be missing.
  void expect_remainder() { may_stretch_ = false; }

  [[nodiscard]] size_t size() const { return sightings_.size(); }
  [[nodiscard]] uint64_t sighted_ns() const { return total_ns(sightings_); }
  // Of the last sighting that was not exact.
  [[nodiscard]] const PlacePtr& last_place() const { return last_place_; }

 private:
  void pay_out(const Sighting& share, const Pay& pay);

  std::vector<Sighting> sightings_;
  PlacePtr last_place_;
  uint64_t last_time_ns_ = 0;
  uint64_t paid_ns_ = 0;
  uint64_t left_over_ns_ = 0;  // By the last division.
  bool was_uneven_ = false;
  bool may_stretch_ = true;
};

}  // namespace sprof::sampler
