#include "symbolizer/address_space.h"

#include <algorithm>

namespace sprof::symbolizer {

void AddressSpace::add(Mapping mapping) {
  if (mapping.start >= mapping.end) return;
  ++version_;
  const auto first =
      std::ranges::upper_bound(mappings_, mapping.start, {}, &Mapping::end) - mappings_.begin();
  const auto last = std::ranges::lower_bound(starts_, mapping.end) - starts_.begin();
  starts_.insert(starts_.erase(starts_.begin() + first, starts_.begin() + last), mapping.start);
  mappings_.insert(mappings_.erase(mappings_.begin() + first, mappings_.begin() + last),
                   std::move(mapping));
}

void AddressSpace::keep_only(uint64_t generation) {
  ++version_;
  std::erase_if(mappings_,
                [&](const Mapping& mapping) { return mapping.generation != generation; });
  starts_.clear();
  for (const Mapping& mapping : mappings_) starts_.push_back(mapping.start);
}

const Mapping* AddressSpace::find(RuntimeAddress address) const {
  const auto after =
      static_cast<size_t>(std::ranges::upper_bound(starts_, address) - starts_.begin());
  return after != 0 && address < mappings_[after - 1].end ? &mappings_[after - 1] : nullptr;
}

}  // namespace sprof::symbolizer
