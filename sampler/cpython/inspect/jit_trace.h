// CPython's JIT pastes one stencil of machine code for each micro-operation of a trace, in order.
// So the stencils' sizes lead from an address to its operation, which knows its bytecode.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sampler/cpython/interpreter.h"
#include "symbolizer/elf_file.h"

namespace sprof::python {

// By the number of the operation, which changes between releases.
struct Stencil {
  std::string name;
  uint64_t size = 0;
};

// Empty if `file`, the interpreter's, has no JIT or has lost its symbols.
[[nodiscard]] std::vector<Stencil> read_stencils(Memory& memory, const symbolizer::ElfFile& file,
                                                 symbolizer::LoadBias bias);

// The object that owns a trace and its machine code.
struct Executor {
  uint64_t address = 0;
  uint64_t operations = 0;
  uint64_t operation_count = 0;
  uint64_t code = 0;
  uint64_t code_size = 0;  // In whole pages.
  uint64_t first_stencil = 0;

  bool operator==(const Executor&) const = default;
};

// Nothing if the address holds no executor.
[[nodiscard]] std::optional<Executor> read_executor(Memory& memory, const Layout& layout,
                                                    uint64_t address);

// The executor whose machine code lies at `address`.
[[nodiscard]] std::optional<Executor> find_executor(Memory& memory, const Layout& layout,
                                                    uint64_t address);

struct TraceStep {
  static constexpr int32_t kUnknown = -1;
  // The operation enters or leaves a frame, whose own position is then the right one.
  static constexpr int32_t kInFrame = -2;

  uint32_t end = 0;           // Of its machine code, from the first stencil.
  int32_t offset = kUnknown;  // In the bytecode, in bytes.
  uint64_t code = 0;          // The identity of that bytecode's object, if the trace tells.
};

// Empty if the trace makes no sense.
[[nodiscard]] std::vector<TraceStep> read_trace(Memory& memory, const Layout& layout,
                                                const Executor& executor,
                                                std::span<const Stencil> stencils);

}  // namespace sprof::python
