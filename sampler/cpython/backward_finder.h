#pragma once

#include "sampler/cpython/frame_chain.h"
#include "sampler/cpython/torch_code.h"

namespace sprof::python {

// Where a thread's top frame stands.
struct TopFrame {
  uint64_t address;
  uint64_t code;
  uint64_t position;

  bool operator==(const TopFrame&) const = default;
};

struct BackwardCaller {
  uint64_t pthread;
  uint64_t state;
  TopFrame top;

  [[nodiscard]] bool still_waits(Memory& memory, const Layout& layout) const noexcept;
};

// Finds the thread for which autograd's own threads are working. Async-signal-safe.
class BackwardFinder {
 public:
  // Not defaulted here, as std::optional would then zero the large arrays.
  BackwardFinder() noexcept;

  // Nothing unless just one thread besides `worker` is in backward, and runs no Python code there.
  [[nodiscard]] std::optional<BackwardCaller> find(Memory& memory, const Interpreter& interpreter,
                                                   uint64_t worker) noexcept;

 private:
  static constexpr size_t kMaxThreads = 256;

  struct Thread {
    BackwardCaller caller;
    uint64_t chain;  // Its state's top.
    bool waits;
  };

  // False if there are too many.
  bool list_threads(Memory& memory, const Interpreter& interpreter, uint64_t worker) noexcept;
  bool learn(Memory& memory, const Layout& layout, uint64_t code_address) noexcept;
  bool is_inside_backward(Memory& memory, const Layout& layout, uint64_t chain) noexcept;

  size_t thread_count_ = 0;
  size_t codes_learnt_ = 0;
  std::array<uint64_t, 4> backward_codes_{};
  TorchCode torch_code_;
  CodeReader code_reader_;
  FrameChain chain_;
  // Most threads wait in one place for good, which needs looking into only once.
  size_t bystander_count_ = 0;
  std::array<uint64_t, kMaxThreads> bystanders_;  // Hashes of their TopFrames.
  std::array<Thread, kMaxThreads> threads_;
};

}  // namespace sprof::python
