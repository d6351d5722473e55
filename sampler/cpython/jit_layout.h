// Where CPython's JIT keeps its traces, from 3.13. The tests compare these with real headers.
#pragma once

#include <cstdint>

namespace sprof::python {

// Byte offsets and sizes, in builds with a GIL.
struct JitLayout {
  static constexpr uint32_t kExecutorOperations = 24;
  static constexpr uint32_t kMaxExecutorSize = 128;

  uint32_t executor_count = 100;          // The size and the address of the machine code follow.
  uint32_t executor_first_stencil = 120;  // The machine code itself, if it has no prologue.
  // The part of its executor whose address every trace's machine code holds: the whole object, the
  // flag that says that it is valid, or its first exit.
  uint32_t executor_mentioned = 0;
  uint32_t operation_size = 24;
  uint32_t opcode_bits = 15;

  explicit constexpr JitLayout(uint32_t minor) {
    if (minor == 13) {
      operation_size = 16;
      opcode_bits = 14;
    } else if (minor == 14) {
      executor_mentioned = 34;
    } else {
      executor_count = 76;
      executor_first_stencil = 88;
      executor_mentioned = 104;
    }
  }
};

}  // namespace sprof::python
