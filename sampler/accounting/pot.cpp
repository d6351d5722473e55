#include "sampler/accounting/pot.h"

#include "base/clock.h"

namespace sprof::sampler {
namespace {

// A thread that seldom does something goes this many periods without a sighting once in 400 times.
constexpr uint64_t kPeriodsByChance = 6;

}  // namespace

void Pot::add(Sighting sighting) {
  if (sighting.ns == 0) return;
  last_time_ns_ = std::max(last_time_ns_, sighting.time_ns);
  if (!sighting.is_exact) last_place_ = sighting.place;
  Sighting* last = sightings_.empty() ? nullptr : &sightings_.back();
  // A share is recorded as one stretch of time, so the same wait in a later step stays apart.
  if (last != nullptr && last->place == sighting.place && last->is_exact == sighting.is_exact &&
      excess(sighting.time_ns, last->time_ns) <= 2 * sighting.ns) {
    last->time_ns = sighting.time_ns;
    last->ns += sighting.ns;
    last->spare_ns += sighting.spare_ns;
  } else {
    sightings_.push_back(std::move(sighting));
  }
}

bool Pot::should_wait(uint64_t total_ns, uint64_t now_ns, uint64_t period_ns) const {
  constexpr uint64_t kEnoughPeriods = 32;
  constexpr uint64_t kLongestWaitNs = 15 * kNsPerSecond;
  uint64_t spare_ns = 0;
  for (const Sighting& sighting : sightings_) spare_ns += sighting.spare_ns;
  return (spare_ns > sighted_ns() / 8 || (was_uneven_ && !sightings_.empty())) &&
         excess(total_ns, paid_ns_) < kEnoughPeriods * period_ns &&
         now_ns < sightings_.front().time_ns + kLongestWaitNs;
}

void Pot::divide(uint64_t total_ns, uint64_t now_ns, uint64_t period_ns, const Pay& pay) {
  uint64_t sampled_ns = 0;
  uint64_t covered_ns = 0;
  for (Sighting& sighting : sightings_) {
    if (sighting.is_exact) {
      sighting.ns = std::min(sighting.ns, excess(total_ns, paid_ns_));
      pay_out(sighting, pay);
    } else {
      sampled_ns += sighting.ns;
      covered_ns += sighting.ns + sighting.spare_ns;
    }
  }
  if (sampled_ns != 0) was_uneven_ = covered_ns - sampled_ns > sampled_ns / 8;
  const bool stretches = std::exchange(may_stretch_, true);
  const uint64_t patience_ns = kPeriodsByChance * period_ns;
  // Lowered weights are raised again only when nothing else turns up to take their time.
  uint64_t most_ns = left_over_ns_ >= patience_ns ? covered_ns : sampled_ns;
  if (stretches) most_ns += most_ns / 2 + 2 * std::min(most_ns, period_ns);
  uint64_t amount_ns = std::min(excess(total_ns, paid_ns_), most_ns);
  for (Sighting& sighting : sightings_) {
    if (sighting.is_exact) continue;
    const uint64_t ns = part_of(amount_ns, sighting.ns, sampled_ns);
    amount_ns -= ns;
    sampled_ns -= std::exchange(sighting.ns, ns);
    pay_out(sighting, pay);
  }
  sightings_.clear();

  const uint64_t unpaid_ns = excess(total_ns, paid_ns_);
  const uint64_t overdue_ns = stretches ? excess(std::min(unpaid_ns, left_over_ns_), patience_ns)
                                        : excess(unpaid_ns, 2 * period_ns);
  pay_out({nullptr, now_ns, overdue_ns}, pay);
  left_over_ns_ = unpaid_ns - overdue_ns;
}

void Pot::close(uint64_t total_ns, uint64_t now_ns, uint64_t tail_ns, const Pay& pay) {
  if (last_place_) {
    pay_out({last_place_, last_time_ns_, std::min(excess(total_ns, paid_ns_), tail_ns)}, pay);
  }
  pay_out({nullptr, now_ns, excess(total_ns, paid_ns_)}, pay);
}

void Pot::pay_out(const Sighting& share, const Pay& pay) {
  paid_ns_ += share.ns;
  if (share.ns != 0) pay(share);
}

}  // namespace sprof::sampler
