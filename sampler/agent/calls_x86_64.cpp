#include "sampler/agent/calls_x86_64.h"

// An even count keeps the stack aligned.
asm(R"(
  .pushsection .text
  .globl sprof_call_with
  .hidden sprof_call_with
  .type sprof_call_with, @function
sprof_call_with:
  .cfi_startproc
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  mov %rdi, %r11
  mov %rcx, %r10
1:
  cmp $4, %r8
  jbe 2f
  dec %r8
  pushq (%r10,%r8,8)
  jmp 1b
2:
  mov %rsi, %rdi
  mov %rdx, %rsi
  mov (%r10), %rdx
  mov 8(%r10), %rcx
  mov 16(%r10), %r8
  mov 24(%r10), %r9
  xor %eax, %eax
  call *%r11
  leave
  .cfi_def_cfa %rsp, 8
  ret
  .cfi_endproc
  .size sprof_call_with, . - sprof_call_with
  .popsection
)");
