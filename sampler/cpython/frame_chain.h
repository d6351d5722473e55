#pragma once

#include <array>

#include "sampler/cpython/interpreter.h"

namespace sprof::python {

constexpr size_t kMaxFrames = 2048;

// Before 3.11, in place of an anchor: the frame is linked, but no eval call seems to be running it.
// throw() links the generators that it passes on its way down a `yield from` or an `await`.
constexpr uint64_t kSuspended = 1;

struct RawFrame {
  uint64_t code;
  uint64_t position;  // An instruction's address, or f_lasti before 3.11.
  uint64_t anchor;    // An address in the C stack frame of the eval call running it, or zero.
  uint32_t bytecode_index;
  uint64_t address;
  uint64_t first_local;  // Zero before 3.11, where it lies too far into the frame.
};

// Follows a thread's linked frames, leaf first, trusting no pointer. Async-signal-safe.
class FrameChain {
 public:
  void clear() noexcept;

  // Appends the frames under a thread state's `top`. `stack` is the thread's live C stack, which
  // is cheap to read. Returns false if the chain broke or was too long before it reached its root.
  bool append(Memory& memory, const Layout& layout, uint64_t top, MemoryRange stack) noexcept;

  [[nodiscard]] std::span<const RawFrame> frames() const noexcept {
    return {frames_.data(), count_};
  }

 private:
  struct Source {
    Memory& memory;
    const Layout& layout;
    MemoryRange stack;
  };

  void interleave(size_t first_new) noexcept;
  bool append_chain(const Source& source, uint64_t top) noexcept;
  bool append_objects(const Source& source, uint64_t frame) noexcept;
  bool append_from_cframe(const Source& source, uint64_t cframe) noexcept;
  bool append_cframe(const Source& source, uint64_t frame, uint64_t caller,
                     uint64_t cframe) noexcept;
  bool append_eval_call(const Source& source, uint64_t& frame, uint64_t anchor) noexcept;
  const std::byte* fetch_alone(const Source& source, uint64_t frame) noexcept;
  const std::byte* fetch(const Source& source, uint64_t frame) noexcept;

  size_t count_ = 0;
  size_t chain_count_ = 0;  // One for each interpreter that the thread is in.
  // From 3.11 a caller's frame usually lies just below its callee's, so one read serves many.
  MemoryRange window_range_{};
  std::array<std::byte, Layout::kMaxFrameSize> single_;
  std::array<std::byte, kPageSize + Layout::kMaxFrameSize> window_;
  std::array<RawFrame, kMaxFrames> frames_;
};

}  // namespace sprof::python
