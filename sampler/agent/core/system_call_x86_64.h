#pragma once

#include <array>

namespace sprof::agent {

// Returns the result or minus errno.
inline long enter_linux(long number, const std::array<long, 6>& arguments) noexcept {
  register long fourth asm("r10") = arguments[3];
  register long fifth asm("r8") = arguments[4];
  register long sixth asm("r9") = arguments[5];
  asm volatile("syscall"
               : "+a"(number)
               : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(fourth), "r"(fifth),
                 "r"(sixth)
               : "rcx", "r11", "memory");
  return number;
}

// The version of libc's oldest symbols on this architecture.
constexpr const char* kFirstLibcVersion = "GLIBC_2.2.5";

}  // namespace sprof::agent
