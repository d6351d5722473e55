#pragma once

#include <array>

#include "sampler/cpython/interpreter.h"

namespace sprof::python {

struct ThreadState {
  uint64_t address = 0;
  uint64_t interpreter = 0;
  uint64_t gil = 0;  // Zero if there is none.
  uint64_t top = 0;  // The top frame or cframe.
  bool holds_gil = false;
  bool collecting = false;  // This thread's interpreter is collecting garbage.
};

// Finds the PyThreadStates of one thread, whether or not it holds the GIL. It remembers them, and
// a thread's having none, and checks what it remembers on every call. Async-signal-safe.
class ThreadStateFinder {
 public:
  // `thread_id` is the thread's pthread_t. The newest subinterpreter's state comes first.
  [[nodiscard]] std::span<const ThreadState> find(Memory& memory, const Interpreter& interpreter,
                                                  uint64_t thread_id) noexcept;

 private:
  void scan(Memory& memory, const Interpreter& interpreter, uint64_t thread_id) noexcept;
  uint64_t witness(Memory& memory, uint64_t address) noexcept;
  [[nodiscard]] bool witnesses_agree(Memory& memory) const noexcept;
  [[nodiscard]] bool refresh(Memory& memory, const Interpreter& interpreter,
                             uint64_t thread_id) noexcept;

  static constexpr size_t kMaxWitnesses = 32;

  std::array<ThreadState, 4> states_;
  size_t state_count_ = 0;
  bool single_interpreter_ = false;
  // Words that change when a thread state is added: new ones go to the head of a list.
  std::array<MemoryRange, kMaxWitnesses> witness_ranges_;
  std::array<uint64_t, kMaxWitnesses> witness_values_;
  size_t witness_count_ = 0;
  uint32_t calls_ = 0;
};

// The pthread_t of the thread that has this tid in its own pid namespace; zero if it has no
// thread state.
[[nodiscard]] uint64_t find_pthread(Memory& memory, const Interpreter& interpreter,
                                    uint32_t tid) noexcept;

}  // namespace sprof::python
