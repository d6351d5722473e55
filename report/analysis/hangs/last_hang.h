// The hang of a recording of any length, in bounded time and memory.
#pragma once

#include "base/bytes.h"
#include "report/analysis/hangs/hang.h"

namespace sprof::report {

// The defaults keep within the recorder's memory budget.
struct HangSearch {
  // Of the end of the file. More than the least is read only if the stall has filled that.
  uint64_t least_size = 8 * kMiB;
  uint64_t most_size = 64 * kMiB;
  size_t most_marks = 100'000;
  size_t most_nodes = 200'000;
  std::function<void(double share)> on_read{};
};

// As find_hang(), but it goes by the last steps alone. Throws Error if the file cannot be read.
[[nodiscard]] std::optional<Hang> find_last_hang(const std::string& path, const HangSearch& search);

}  // namespace sprof::report
