# A dynamic 32-bit program that needs nothing but its loader.
  .globl _start
_start:
  mov $1, %eax
  xor %ebx, %ebx
  int $0x80
  .section .note.GNU-stack, "", @progbits
