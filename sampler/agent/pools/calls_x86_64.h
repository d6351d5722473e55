// What the OpenMP wrappers cannot say in C++.
#pragma once

#include "base/registers.h"

namespace sprof::agent {

// Stores what is needed to unwind from the calling function, for as long as it has not returned.
[[gnu::always_inline]] inline void store_own_registers(Registers& registers) noexcept {
  static_assert(Registers::kBx == 3 && Registers::kFp == 6 && Registers::kSp == 7 &&
                Registers::kR12 == 12 && Registers::kPc == 16);
  asm volatile(
      "mov %%rbx, 3*8(%1)\n mov %%rbp, 6*8(%1)\n mov %%rsp, 7*8(%1)\n"
      "mov %%r12, 12*8(%1)\n mov %%r13, 13*8(%1)\n mov %%r14, 14*8(%1)\n mov %%r15, 15*8(%1)\n"
      "lea 0(%%rip), %%rax\n mov %%rax, 16*8(%1)"
      : "+m"(registers)
      : "D"(&registers)
      : "rax", "memory");
}

// The length that the array below needs in order to hold this many.
constexpr size_t padded_argument_count(size_t count) { return count < 4 ? 4 : count + count % 2; }

// Calls function(first, second, rest[0], ..., rest[count - 1]).
extern "C" void sprof_call_with(uint64_t function, void* first, void* second, const void* rest,
                                size_t count);

// Stubs of three arguments. Each passes them to sprof_start_team, with its own index and with
// its caller's registers as they were at the call.
constexpr size_t kStartStubCount = 4;
extern "C" const uint64_t sprof_start_stubs[kStartStubCount];
extern "C" void sprof_start_team(uint64_t function, const void* data, long thread_count,
                                 size_t index, const Registers& caller);

}  // namespace sprof::agent
