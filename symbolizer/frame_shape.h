#pragma once

#include "symbolizer/instructions_x86_64.h"
#include "symbolizer/unwind_rules.h"

namespace sprof::symbolizer {

// A function's frame at one instruction, as the code before it has built it. Depths count down
// from the caller's stack pointer.
struct FrameShape {
  int64_t sp_depth = 8;  // The least that it can be.
  int64_t fp_depth = 0;  // Zero unless rbp points into the frame.
  int64_t slack = 0;     // How much further below rbp, or the caller, the stack pointer may be.
  bool is_unbounded = false;  // It allocates an amount that is known only when it runs.
  bool is_realigned = false;  // Before rbp was set, so that only the depths' difference holds.

  // Unknown unless the shape settles it.
  [[nodiscard]] UnwindRule rule() const;
};

// Follows the function at `start` to the instruction that holds `address`. `begins_code` tells
// where a function or a cold part begins, as no other code runs on into one.
[[nodiscard]] std::optional<FrameShape> find_frame_shape(
    ElfAddress start, ElfAddress address, const CodeReader& code,
    const std::function<bool(ElfAddress)>& begins_code);

}  // namespace sprof::symbolizer
