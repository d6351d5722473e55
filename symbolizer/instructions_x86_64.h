// The little that sprof needs to know of machine code.
#pragma once

#include <vector>

#include "base/bytes.h"

namespace sprof::symbolizer {

struct Call {
  enum class Kind : uint8_t { kNone, kDirect, kIndirect };
  Kind kind = Kind::kNone;
  uint64_t target = 0;  // Of a direct call.
};

constexpr size_t kLongestCall = 7;

// The call instruction that `code` ends with, given the address that follows it.
[[nodiscard]] inline Call call_ending_at(Bytes code, uint64_t return_address) {
  const auto from_end = [&](size_t distance) {
    return distance <= code.size() ? std::to_integer<uint8_t>(code[code.size() - distance]) : 0;
  };
  if (from_end(5) == 0xe8) {
    return {Call::Kind::kDirect, return_address + load<int32_t>(code.data(), code.size() - 4)};
  }
  // FF /2, whose length follows from its addressing mode.
  for (size_t length = 2; length <= kLongestCall; ++length) {
    const int mode = from_end(length - 1) >> 6;
    const int operand = from_end(length - 1) & 7;
    if (from_end(length) != 0xff || (from_end(length - 1) & 0x38) != 0x10) continue;
    const bool indexed = mode != 3 && operand == 4;
    const bool absolute =
        mode == 0 && (indexed && length > 2 ? from_end(length - 2) & 7 : operand) == 5;
    const size_t displacement = mode == 1 ? 1 : (mode == 2 || absolute ? 4 : 0);
    if (length == 2 + (indexed ? 1 : 0) + displacement) return {Call::Kind::kIndirect};
  }
  return {};
}

enum class Branch { kJump, kCall };

// Where the branches in `code`, which starts at `address`, may lead. Instruction boundaries
// are not known, so the caller must check each target.
[[nodiscard]] inline std::vector<uint64_t> possible_targets(Branch branch, Bytes code,
                                                            uint64_t address) {
  std::vector<uint64_t> targets;
  for (size_t at = 0; at + 5 <= code.size(); ++at) {
    const auto opcode = std::to_integer<uint8_t>(code[at]);
    const bool conditional = at != 0 && code[at - 1] == std::byte{0x0f} && (opcode & 0xf0) == 0x80;
    if (branch == Branch::kCall ? opcode == 0xe8 : opcode == 0xe9 || conditional) {
      targets.push_back(address + at + 5 + load<int32_t>(code.data(), at + 1));
    }
  }
  // A tail call to a neighbour.
  for (size_t at = 0; branch == Branch::kJump && at + 2 <= code.size(); ++at) {
    if (code[at] != std::byte{0xeb}) continue;
    targets.push_back(address + at + 2 + load<int8_t>(code.data(), at + 1));
  }
  return targets;
}

}  // namespace sprof::symbolizer
