#pragma once

#include <algorithm>

#include "report/loading/loader.h"
#include "report/model/slice_part.h"

namespace sprof::report {

// Visits the parts, within what is being loaded, of the span that ends at `end_ns`. A span of zero
// is an instant.
template <typename Visit>
void for_each_slice_part(const LoadOptions& options, uint64_t end_ns, uint64_t span_ns,
                         Visit visit) {
  const std::vector<uint64_t>& cuts = options.cuts_ns;
  const auto slice_at = [&](uint64_t time_ns) {
    return static_cast<uint16_t>(std::ranges::upper_bound(cuts, time_ns) - cuts.begin());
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
    const uint16_t slice = slice_at(at_ns);
    const uint64_t next_ns = slice < cuts.size() ? std::min(cuts[slice], last_ns) : last_ns;
    visit(SlicePart{slice, next_ns, at_ns - start_ns, next_ns - start_ns, span_ns});
    at_ns = next_ns;
  }
}

// Divides one of those where the kind of step changes, and leaves out what is not in `wanted`.
template <typename Visit>
void for_each_step_part(const StepSeries& series, TimeSpan wanted, const SlicePart& whole,
                        Visit visit) {
  if (whole.span_ns == 1) {
    if (wanted.has(whole.end_ns)) visit(whole, series.part_at(whole.end_ns).first);
    return;
  }
  const uint64_t start_ns = whole.end_ns - whole.to_ns;
  wanted = wanted.within({start_ns + whole.from_ns, whole.end_ns});
  for (uint64_t at_ns = wanted.from_ns; at_ns < wanted.to_ns;) {
    const auto [part, until_ns] = series.part_at(at_ns);
    const uint64_t next_ns = std::min(until_ns, wanted.to_ns);
    visit(SlicePart{whole.slice, next_ns, at_ns - start_ns, next_ns - start_ns, whole.span_ns},
          part);
    at_ns = next_ns;
  }
}

}  // namespace sprof::report
