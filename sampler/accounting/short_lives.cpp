#include "sampler/accounting/short_lives.h"

#include "base/clock.h"

namespace sprof::sampler {
namespace {

constexpr uint64_t kMemoryNs = 10 * kNsPerSecond;
constexpr size_t kMostKinds = 64;
constexpr size_t kMostPlaces = 8;
constexpr size_t kMostWaiting = 512;

}  // namespace

void ShortLives::lend(const std::string& kind, uint64_t time_ns, PlacePtr place) {
  waiting_.remove_if([&](const Waiting& waiting) {
    if (waiting.kind == kind) waiting.claim(place.get());
    return waiting.kind == kind;
  });
  if (kinds_.size() == kMostKinds && kinds_.count(kind) == 0) kinds_.clear();
  Lent& lent = kinds_[kind];
  if (lent.places.size() == kMostPlaces) lent.places.pop_front();
  lent.places.push_back(std::move(place));
  lent.time_ns = time_ns;
}

void ShortLives::borrow(const std::string& kind, uint64_t time_ns, Claim claim) {
  const auto found = kinds_.find(kind);
  if (found != kinds_.end() && time_ns <= found->second.time_ns + kMemoryNs) {
    Lent& lent = found->second;
    return claim(lent.places[lent.turns++ % lent.places.size()].get());
  }
  waiting_.push_back({kind, time_ns, std::move(claim)});
  expire(time_ns);
}

void ShortLives::expire(uint64_t now_ns) {
  while (waiting_.size() > kMostWaiting ||
         (!waiting_.empty() && now_ns > waiting_.front().time_ns + kMemoryNs)) {
    waiting_.front().claim(nullptr);
    waiting_.pop_front();
  }
}

}  // namespace sprof::sampler
