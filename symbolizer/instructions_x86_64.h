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
[[nodiscard]] Call call_ending_at(Bytes code, uint64_t return_address);

enum class Branch { kJump, kCall };

// Where the direct branches in the function `code` lead, apart from short conditional ones. Data
// among the code may pass for instructions, so the caller must check each target.
[[nodiscard]] std::vector<ElfAddress> possible_targets(Branch branch, Bytes code, ElfAddress start);

// The same for the addresses that it loads with `lea`, as it does those of strings.
[[nodiscard]] std::vector<ElfAddress> possible_constants(Bytes code, ElfAddress start);

}  // namespace sprof::symbolizer
