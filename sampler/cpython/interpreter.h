#pragma once

#include "base/memory.h"
#include "sampler/cpython/layout.h"

namespace sprof::python {

// A Python implementation that is loaded in a process.
struct Interpreter {
  uint64_t code_address = 0;  // Some address in the library or program that holds it.
  uint64_t runtime = 0;       // _PyRuntime; zero if its frames cannot be read.
  // As PY_VERSION_HEX. Before 3.11 only the major and minor parts are known; zero if none are.
  uint64_t version = 0;
  Layout layout;

  [[nodiscard]] bool readable() const noexcept { return runtime != 0; }
};

// Nothing if the binary is no Python implementation. Async-signal-safe.
[[nodiscard]] std::optional<Interpreter> detect_interpreter(Memory& memory, uint64_t bias,
                                                            uint64_t dynamic) noexcept;

}  // namespace sprof::python
