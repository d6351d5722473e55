#pragma once

#include <algorithm>

#include "report/loading/loader.h"

namespace sprof::report {

// The piece of a span of time that lies in one slice.
struct SlicePart {
  uint32_t slice = 0;
  uint64_t end_ns = 0;
  // Counted from the span's start.
  uint64_t from_ns = 0;
  uint64_t to_ns = 1;
  uint64_t span_ns = 1;

  // Its share of an amount that is spread evenly over the span. The shares add up exactly.
  [[nodiscard]] uint64_t of(uint64_t amount) const {
    if (to_ns - from_ns == span_ns) return amount;
    const auto until = [&](uint64_t ns) {
      return static_cast<uint64_t>(static_cast<__uint128_t>(amount) * ns / span_ns);
    };
    return until(to_ns) - until(from_ns);
  }
};

// Visits the parts, within what is being loaded, of the span that ends at `end_ns`. A span of zero
// is an instant.
template <typename Visit>
void for_each_slice_part(const LoadOptions& options, uint64_t end_ns, uint64_t span_ns,
                         Visit visit) {
  const std::vector<uint64_t>& cuts = options.cuts_ns;
  const auto slice_at = [&](uint64_t time_ns) {
    return static_cast<uint32_t>(std::ranges::upper_bound(cuts, time_ns) - cuts.begin());
  };
  span_ns = std::min(span_ns, end_ns);
  if (span_ns == 0) {
    if (end_ns >= options.from_ns && end_ns < options.to_ns) {
      visit(SlicePart{slice_at(end_ns), end_ns});
    }
    return;
  }
  const uint64_t start_ns = end_ns - span_ns;
  const uint64_t last_ns = std::min(end_ns, options.to_ns);
  for (uint64_t at_ns = std::max(start_ns, options.from_ns); at_ns < last_ns;) {
    const uint32_t slice = slice_at(at_ns);
    const uint64_t next_ns = slice < cuts.size() ? std::min(cuts[slice], last_ns) : last_ns;
    visit(SlicePart{slice, next_ns, at_ns - start_ns, next_ns - start_ns, span_ns});
    at_ns = next_ns;
  }
}

}  // namespace sprof::report
