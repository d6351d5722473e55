#pragma once

#include <map>

#include "sampler/cpython/inspect/jit_trace.h"
#include "sampler/cpython/stack_walker.h"
#include "sampler/stacks/merge.h"
#include "symbolizer/unwinder.h"

namespace sprof::sampler {

class ProgramImage;

// Code from CPython's JIT updates its frame's position only before it calls out. In between, the
// line has to be worked out from the address of the machine code. One serves a process.
class JitLines {
 public:
  explicit JitLines(int pid) : pid_(pid) {}

  // Corrects `named`, the innermost Python frame, if the JIT's code is running it. Its line becomes
  // zero if it cannot be told. The two spans hold the same native frames.
  void correct(ProgramImage& image, const python::Frame& frame,
               std::span<const symbolizer::NativeFrame> unwound,
               std::span<const NamedNativeFrame> native, recording::StackFrame& named);
  // If so, a running frame's own position may be out of date.
  [[nodiscard]] bool has_seen_jit() const { return has_seen_jit_; }

 private:
  struct Trace {
    python::Executor executor;
    std::vector<python::TraceStep> steps;
    uint64_t trusted_from_ns = 0;
  };

  const Trace* trace_at(const ProgramImage& image, uint64_t address);
  const Trace* load_trace(const ProgramImage& image, uint64_t address, uint64_t trusted_from_ns);

  int pid_;
  bool has_seen_jit_ = false;
  std::optional<std::vector<python::Stencil>> stencils_;
  std::map<uint64_t, Trace> traces_;  // By the end of their machine code.
  size_t step_count_ = 0;
  uint64_t failed_page_ = 0;
  uint64_t searches_paid_ns_ = 0;  // When the searches that failed will have been paid for.
};

}  // namespace sprof::sampler
