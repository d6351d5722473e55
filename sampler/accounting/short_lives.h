#pragma once

#include <map>
#include <string>

#include "base/clock.h"
#include "sampler/accounting/place.h"

namespace sprof::sampler {

// Most threads that live for less than a period get no sample. Those of their kind that do are a
// fair sample of them all, so the last such stack stands in. It makes no system call.
class ShortLives {
 public:
  void add(const std::string& kind, uint64_t time_ns, PlacePtr place) {
    constexpr size_t kMostKinds = 64;
    if (last_.size() == kMostKinds && last_.count(kind) == 0) last_.clear();
    last_[kind] = {time_ns, std::move(place)};
  }

  // Null if there has been none lately.
  [[nodiscard]] PlacePtr find(const std::string& kind, uint64_t time_ns) const {
    constexpr uint64_t kMemoryNs = 10 * kNsPerSecond;
    const auto found = last_.find(kind);
    return found != last_.end() && time_ns < found->second.first + kMemoryNs ? found->second.second
                                                                             : nullptr;
  }

 private:
  std::map<std::string, std::pair<uint64_t, PlacePtr>> last_;
};

}  // namespace sprof::sampler
