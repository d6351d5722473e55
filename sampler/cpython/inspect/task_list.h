#pragma once

#include <random>
#include <vector>

#include "sampler/cpython/interpreter.h"

namespace sprof::python {

// The asyncio tasks that wait in the event loop of one thread, which is blocked. CPython's headers
// do not describe a task, so its fields are found by what they point to.
class TaskList {
 public:
  // Reads the list anew, unless it is so long that its last reading is still to be paid for.
  void update(Memory& memory, const Interpreter& interpreter, uint64_t thread_state,
              uint64_t now_ns);

  [[nodiscard]] size_t size() const { return tasks_.size(); }
  // Up to `count` of them, at random. Some may have ended since they were listed.
  [[nodiscard]] std::span<const uint64_t> choose(size_t count, std::minstd_rand& random);

  // A task's first field is its loop.
  [[nodiscard]] uint64_t loop() const { return loop_; }
  // Where a task keeps the future that it waits for. Its coroutine follows.
  [[nodiscard]] uint32_t waiter_offset() const { return waiter_offset_; }

 private:
  // These return the number of slots or links that they went through.
  size_t list_linked(Memory& memory, const Layout& layout, uint64_t thread_state);
  size_t list_registered(Memory& memory, const Interpreter& interpreter, uint64_t thread_state);
  void keep_waiting(Memory& memory, const Layout& layout);

  uint64_t loop_ = 0;
  uint64_t registry_ = 0;  // Before 3.14: the set of weak references to all tasks.
  uint32_t waiter_offset_ = 0;
  uint64_t next_update_ns_ = 0;
  std::vector<uint64_t> tasks_;
};

}  // namespace sprof::python
