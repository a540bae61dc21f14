// The thunks that a program supplies itself. Only their names show what they are.
.macro thunk name, code:vararg
  .globl \name
  .hidden \name
  .type \name, @function
\name:
  lfence
  \code
  .size \name, . - \name
.endm

  .text
.irp register, rax, rcx, rdx, rbx, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
  thunk __x86_indirect_thunk_\register, jmp *%\register
.endr
  thunk __x86_return_thunk, ret

  .section .note.GNU-stack, "", @progbits
