#pragma once

#include <deque>
#include <map>
#include <string>

#include "base/clock.h"
#include "sampler/accounting/place.h"

namespace sprof::sampler {

// Most threads that live for less than a period get no sample. Those of their kind that do are a
// fair sample of them all, so their last few stacks take turns to stand in.
class ShortLives {
 public:
  void lend(const std::string& kind, uint64_t time_ns, const Place& place) {
    constexpr size_t kMostKinds = 64;
    constexpr size_t kMostPlaces = 8;
    if (kinds_.size() == kMostKinds && kinds_.count(kind) == 0) kinds_.clear();
    Lent& lent = kinds_[kind];
    if (lent.places.size() == kMostPlaces) lent.places.pop_front();
    auto copy = std::make_shared<Place>(place);
    copy->is_borrowed = true;
    lent.places.push_back(std::move(copy));
    lent.time_ns = time_ns;
  }

  // Null if there has been none lately.
  [[nodiscard]] PlacePtr borrow(const std::string& kind, uint64_t time_ns) {
    constexpr uint64_t kMemoryNs = 10 * kNsPerSecond;
    const auto found = kinds_.find(kind);
    if (found == kinds_.end() || time_ns > found->second.time_ns + kMemoryNs) return nullptr;
    Lent& lent = found->second;
    return lent.places[lent.turns++ % lent.places.size()];
  }

 private:
  struct Lent {
    std::deque<PlacePtr> places;
    uint64_t time_ns = 0;
    size_t turns = 0;
  };

  std::map<std::string, Lent> kinds_;
};

}  // namespace sprof::sampler
