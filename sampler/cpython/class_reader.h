#pragma once

#include <array>

#include "sampler/cpython/interpreter.h"

namespace sprof::python {

struct ClassName {
  uint64_t identity;  // Follows from the text alone. Never zero.
  std::array<char, 120> text;

  [[nodiscard]] std::string_view name() const noexcept { return c_string(bytes_of(text)); }
};

// A local variable whose class is wanted.
struct Instance {
  uint64_t slot;            // Where the frame keeps it.
  uint64_t object;          // Zero if it has yet to be read from there.
  uint64_t class_identity;  // Zero if the class cannot be read.
};

// Names the classes of objects, with one batch of reads for each pointer on the way. It reads the
// name itself every time, as a new class may get the addresses of a dead one. Async-signal-safe.
class ClassReader {
 public:
  static constexpr size_t kMaxInstances = 256;

  // Fills in the instances, looking through cells. The names last until the next call.
  std::span<const ClassName> read(Memory& memory, const Layout& layout,
                                  std::span<Instance> instances) noexcept;

 private:
  static constexpr size_t kBatchSize = 16;
  using Text = decltype(ClassName::text);

  void read_batch(Memory& memory, const Layout& layout, std::span<Instance> instances) noexcept;
  void read_names(Memory& memory, const Layout& layout, std::span<const Instance> instances,
                  Text* texts) noexcept;
  uint64_t keep(const Text& text) noexcept;

  size_t name_count_ = 0;
  std::array<Text, kBatchSize> texts_;
  std::array<ClassName, kMaxInstances> names_;
};

}  // namespace sprof::python
