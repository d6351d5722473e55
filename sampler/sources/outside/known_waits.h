#pragma once

#include <algorithm>
#include <vector>

#include "sampler/accounting/place.h"

namespace sprof::sampler {

// The waits that were last read in one thread. They give a place to a look that came too late to
// read all of its own.
class KnownWaits {
 public:
  struct Key {
    uint64_t python_path = 0;
    uint64_t sp = 0;  // Both are zero if the thread has left Linux's wait queue.
    uint64_t pc = 0;

    bool operator==(const Key&) const = default;
  };

  void add(const Key& key, PlacePtr wait) {
    constexpr size_t kMostWaits = 16;
    std::erase_if(waits_, [&](const Entry& entry) { return entry.key == key; });
    if (waits_.size() == kMostWaits) waits_.pop_back();
    waits_.insert(waits_.begin(), {key, std::move(wait)});
  }

  // The newest that fits; null if none does.
  [[nodiscard]] PlacePtr find(const Key& key) const {
    const auto found = std::ranges::find_if(waits_, [&](const Entry& entry) {
      return key.sp != 0 ? entry.key == key : entry.key.python_path == key.python_path;
    });
    return found != waits_.end() ? found->wait : nullptr;
  }

 private:
  struct Entry {
    Key key;
    PlacePtr wait;
  };

  std::vector<Entry> waits_;
};

}  // namespace sprof::sampler
