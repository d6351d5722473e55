#pragma once

#include <deque>
#include <functional>
#include <list>
#include <map>
#include <string>

#include "sampler/accounting/place.h"

namespace sprof::sampler {

// Most threads that live for less than a period get no sample. Those of their kind that do are a
// fair sample of them all, so their last few stacks take turns to stand in.
class ShortLives {
 public:
  // Pays a thread's time to a place, which is null if none has turned up.
  using Claim = std::function<void(const Place* place)>;

  void lend(const std::string& kind, uint64_t time_ns, PlacePtr place);
  // If nothing has been lent lately, the claim waits for a while.
  void borrow(const std::string& kind, uint64_t time_ns, Claim claim);
  // Gives up on the claims that have waited for too long by then.
  void expire(uint64_t now_ns);

 private:
  struct Lent {
    std::deque<PlacePtr> places;
    uint64_t time_ns = 0;
    size_t turns = 0;
  };
  struct Waiting {
    std::string kind;
    uint64_t time_ns = 0;
    Claim claim;
  };

  std::map<std::string, Lent> kinds_;
  std::list<Waiting> waiting_;  // The oldest first.
};

}  // namespace sprof::sampler
