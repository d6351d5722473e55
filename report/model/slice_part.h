#pragma once

#include <cstdint>

namespace sprof::report {

// The piece of a span of time that lies in one slice.
struct SlicePart {
  uint16_t slice = 0;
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

}  // namespace sprof::report
