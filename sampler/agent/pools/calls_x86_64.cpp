#include "sampler/agent/pools/calls_x86_64.h"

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

// The registers that a call does not preserve are left as they are found on the stack.
asm(R"(
  .pushsection .data.rel.ro, "aw"
  .balign 8
  .globl sprof_start_stubs
  .hidden sprof_start_stubs
sprof_start_stubs:
  .quad .Lstub0, .Lstub1, .Lstub2, .Lstub3
  .popsection

  .pushsection .text
  .type sprof_start_stub, @function
sprof_start_stub:
  .cfi_startproc
  .irp index, 0, 1, 2, 3
.Lstub\index:
  endbr64
  mov $\index, %ecx
  jmp 1f
  .endr
1:
  sub $17*8, %rsp
  .cfi_adjust_cfa_offset 17*8
  mov %rbx, 3*8(%rsp)
  mov %rbp, 6*8(%rsp)
  mov %r12, 12*8(%rsp)
  mov %r13, 13*8(%rsp)
  mov %r14, 14*8(%rsp)
  mov %r15, 15*8(%rsp)
  lea 18*8(%rsp), %rax
  mov %rax, 7*8(%rsp)
  mov 17*8(%rsp), %rax
  dec %rax
  mov %rax, 16*8(%rsp)
  mov %rsp, %r8
  call sprof_start_team
  add $17*8, %rsp
  .cfi_adjust_cfa_offset -17*8
  ret
  .cfi_endproc
  .size sprof_start_stub, . - sprof_start_stub
  .popsection
)");
