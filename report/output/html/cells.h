// The weights in a page: one cell for each stack that a lane had in a slice of time and a bar of
// steps.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace sprof::report::html {

// As web/data.js numbers them. An idle helper is blocked too. From kOfMetric on there is one for
// each metric, for the amounts that are none of a thread's time.
enum class CellState : uint8_t { kRunning, kRunnable, kBlocked, kIdleHelper, kOfMetric };

// As web/data.js numbers them.
enum class StepKind : uint8_t { kNeither, kTypical, kSlow, kEvaluation };

struct PageSample {
  uint32_t lane;
  uint32_t slice;
  uint32_t region;
  CellState state;
  uint32_t stack;
  uint64_t amount;  // As in a TimedSample.
  uint64_t wall_ns;
  uint32_t bar = 0;  // See StepBars.
  StepKind kind = StepKind::kNeither;
  uint8_t phase = 0;
};

// Gives all samples, with those of one lane, slice and bar together.
using Replay = std::function<void(const std::function<void(const PageSample&)>&)>;

// About how many cells there are if 1, 2, 4 and so on neighbouring slices and bars are joined, up
// to `slice_count` of them.
[[nodiscard]] std::vector<uint64_t> count_cells(const Replay& replay, size_t stack_count,
                                                uint32_t slice_count);

// Varints in four runs, as like numbers compress best together: eight for each block of cells
// (lane, slice, bar, region, state, kind of step, phase, cell count), each cell's step in stack
// number, each cell's amount, and each running cell's wall time less its CPU time. A thread's time
// is in us, and the rest in its metric's unit.
struct Cells {
  std::string bytes;
  uint64_t block_count = 0;
  uint64_t cell_count = 0;
};

[[nodiscard]] Cells encode_cells(const Replay& replay, uint32_t shift);

}  // namespace sprof::report::html
