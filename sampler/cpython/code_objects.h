#pragma once

#include <array>

#include "sampler/cpython/interpreter.h"

namespace sprof::python {

struct CodeObject {
  uint64_t address;
  uint64_t frame;  // One that runs it.
  // Tells this object from any other, even one that had the same address. Zero if the address
  // does not hold a code object.
  uint64_t identity;
  uint64_t file;
  uint64_t name;
  uint64_t line_table;
  uint64_t bytecode_size;
  uint64_t thread_bytecodes;
  int32_t first_line;
  uint32_t flags;
};

// Reads code objects in batches. Async-signal-safe.
class CodeReader {
 public:
  // Fills in each object from its `address`.
  void read(Memory& memory, const Layout& layout, std::span<CodeObject> codes) noexcept;
  void forget_interpreter() noexcept { code_type_ = 0; }

 private:
  void read_headers(Memory& memory, const Layout& layout, std::span<CodeObject> codes) noexcept;
  void mix_in_contents(Memory& memory, const Layout& layout, std::span<CodeObject> codes) noexcept;
  [[nodiscard]] bool is_code_type(Memory& memory, const Layout& layout, uint64_t type) noexcept;

  static constexpr size_t kBatchSize = 32;
  static constexpr size_t kFileProbeSize = 256;
  static constexpr size_t kProbeSize = 112;

  uint64_t code_type_ = 0;
  std::array<MemoryRange, 3 * kBatchSize> ranges_;
  std::array<std::byte, kBatchSize*(kFileProbeSize + 2 * kProbeSize)> buffer_;
};

constexpr uint64_t kMaxTextLength = 2048;
// Enough for some 100,000 lines in one code object, and less than half of the ring.
constexpr uint64_t kMaxLineTableSize = 3 * kMiB;

// Where the contents of a str or bytes object lie.
struct Contents {
  MemoryRange range{};
  uint32_t character_size = 1;
};

// Both are empty for anything unreadable, and are cut to `limit` characters.
[[nodiscard]] Contents locate_string(Memory& memory, const Layout& layout, uint64_t string,
                                     uint64_t limit) noexcept;
[[nodiscard]] Contents locate_bytes(Memory& memory, const Layout& layout, uint64_t bytes,
                                    uint64_t limit) noexcept;

}  // namespace sprof::python
