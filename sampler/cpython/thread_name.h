#pragma once

#include <array>
#include <optional>

#include "sampler/cpython/stack_walker.h"

namespace sprof::python {

// The start of a threading.Thread's name, as CPython stores it.
struct ThreadName {
  static constexpr size_t kMaxLength = 100;

  uint32_t character_size = 1;
  uint32_t size = 0;
  std::array<std::byte, 4 * kMaxLength> bytes;

  [[nodiscard]] Bytes characters() const noexcept { return slice(bytes, 0, size); }
};

// Follows the name of the threading.Thread that one thread runs. Async-signal-safe.
class ThreadNameWatch {
 public:
  // For a thread that is starting, with the argument that pthread_create was given.
  void start(Memory& memory, const Layout& layout, uint64_t argument) noexcept;
  // For a thread whose start was not seen. It reads nothing unless the stack has a new root.
  void see_stack(Memory& memory, const Layout& layout, const Stack& stack) noexcept;

  // The name, if it may have changed since the last call. As a rule that takes one word from
  // `routine`, and nothing at all if the thread is not Python's.
  [[nodiscard]] std::optional<ThreadName> take_news(Memory& routine, Memory& memory,
                                                    const Layout& layout) noexcept;

 private:
  void adopt(Memory& memory, const Layout& layout, uint64_t object) noexcept;

  uint64_t object_ = 0;  // Alive for as long as the thread runs Python code.
  uint64_t slot_ = 0;    // Where it keeps its name.
  uint64_t string_ = 0;
  uint64_t last_root_ = 0;
  uint32_t calls_ = 0;
};

}  // namespace sprof::python
