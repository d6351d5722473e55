#pragma once

#include <sys/ucontext.h>
#include <sys/user.h>

#include <array>
#include <cstddef>
#include <cstdint>

namespace sprof {

// The general registers of a thread, indexed by their DWARF numbers.
struct Registers {
  static constexpr size_t kCx = 2, kBx = 3, kDi = 5, kFp = 6, kSp = 7;
  static constexpr size_t kR12 = 12, kR13 = 13, kR14 = 14, kR15 = 15;
  static constexpr size_t kPc = 16;
  static constexpr size_t kCount = 17;
  // What a caller gets back from its callee, besides the stack pointer.
  static constexpr std::array<size_t, 7> kRestored = {kPc, kFp, kBx, kR12, kR13, kR14, kR15};
  // A leaf function may keep data this far below the stack pointer.
  static constexpr uint64_t kRedZone = 128;

  std::array<uint64_t, kCount> values{};

  [[nodiscard]] uint64_t pc() const noexcept { return values[kPc]; }
  [[nodiscard]] uint64_t sp() const noexcept { return values[kSp]; }
  [[nodiscard]] uint64_t fp() const noexcept { return values[kFp]; }

  static Registers from_context(const mcontext_t& context) noexcept {
    constexpr std::array<int, kCount> kSlots = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    Registers registers;
    for (size_t i = 0; i < kCount; ++i) {
      registers.values[i] = static_cast<uint64_t>(context.gregs[kSlots[i]]);
    }
    return registers;
  }

  static Registers from_ptrace(const user_regs_struct& state) noexcept {
    return {{state.rax, state.rdx, state.rcx, state.rbx, state.rsi, state.rdi, state.rbp, state.rsp,
             state.r8, state.r9, state.r10, state.r11, state.r12, state.r13, state.r14, state.r15,
             state.rip}};
  }

  // For sample_regs_user: ax to ip and r8 to r15, which perf writes in that order.
  static constexpr uint64_t kPerfMask = 0xff01ff;

  static Registers from_perf(const std::array<uint64_t, kCount>& sampled) noexcept {
    constexpr std::array<size_t, kCount> kSlots = {0,  3,  2,  1,  4,  5,  6,  7, 9,
                                                   10, 11, 12, 13, 14, 15, 16, 8};
    Registers registers;
    for (size_t i = 0; i < kCount; ++i) registers.values[i] = sampled[kSlots[i]];
    return registers;
  }

  // The syscall instruction copies the next instruction's address into rcx.
  [[nodiscard]] bool after_system_call() const noexcept { return values[kCx] == pc(); }

  // Whether two entries into Linux came from one instruction at one stack depth and, for a
  // system call, with one first argument, which is usually a descriptor.
  [[nodiscard]] bool enters_linux_like(const Registers& other) const noexcept {
    return pc() == other.pc() && sp() == other.sp() &&
           (!after_system_call() || values[kDi] == other.values[kDi]);
  }
};

}  // namespace sprof
