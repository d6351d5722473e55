// What sprof needs to know of machine code. It may lie in a binary or in a process, so where either
// will do, addresses are plain numbers. Binary and LiveCode give them their types.
#pragma once

#include <array>
#include <functional>
#include <vector>

#include "base/bytes.h"
#include "symbolizer/addresses.h"

namespace sprof::symbolizer {

constexpr size_t kLongestInstruction = 15;

// The code from an address on, as far as one instruction at least. Empty if there is none. The
// bytes last until the next call.
using CodeReader = std::function<Bytes(uint64_t address)>;

// What an instruction does to the general registers, the stack and the flow of control.
struct Instruction {
  enum class Flow : uint8_t {
    kNext,
    kCall,
    kJump,
    kBranch,        // To the target or to the next instruction.
    kReturn,        // Also a jump through a fixed slot, which is a tail call.
    kComputedJump,  // A switch, or a tail call.
    kStop,          // A trap, or bytes that are no instruction.
  };

  // Registers go by their DWARF numbers.
  struct Move {
    enum class Kind : uint8_t {
      kNone,
      kCopy,   // reg = base + offset
      kLoad,   // reg = [base + offset]
      kStore,  // [base + offset] = reg
      kAlign,  // reg is rounded down to a multiple of offset
    };
    static constexpr uint8_t kNoRegister = 0xff;  // What is stored comes from elsewhere.

    Kind kind = Kind::kNone;
    uint8_t reg = 0;
    uint8_t base = 0;
    int32_t offset = 0;
  };

  Flow flow = Flow::kStop;
  uint8_t length = 0;
  uint16_t overwritten = 0;     // A bit for each register that changes in some other way.
  uint16_t released = 0;        // The bytes of arguments that a return drops.
  std::array<Move, 2> moves{};  // In order.
  uint64_t target = 0;          // Of a direct call, jump or branch.
  uint64_t slot = 0;            // The fixed address that it takes its target from, if any.

  [[nodiscard]] bool overwrites(size_t reg) const { return reg < 16 && (overwritten >> reg & 1); }
  [[nodiscard]] bool has_effect() const {
    return flow != Flow::kNext || overwritten != 0 || moves[0].kind != Move::Kind::kNone;
  }
};

// The instruction that `code`, which lies at `address`, begins with.
[[nodiscard]] Instruction decode(Bytes code, uint64_t address);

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
[[nodiscard]] inline std::vector<ElfAddress> possible_targets(Branch branch, Bytes code,
                                                              ElfAddress address) {
  std::vector<ElfAddress> targets;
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

// The addresses that `code` may load with `lea`, as it does those of strings. The caller must check
// each.
[[nodiscard]] inline std::vector<ElfAddress> possible_constants(Bytes code, ElfAddress address) {
  std::vector<ElfAddress> constants;
  for (size_t at = 0; at + 7 <= code.size(); ++at) {
    if ((load<uint32_t>(code.data(), at) & 0xc7fffb) != 0x058d48) continue;
    constants.push_back(address + at + 7 + load<int32_t>(code.data(), at + 3));
  }
  return constants;
}

}  // namespace sprof::symbolizer
