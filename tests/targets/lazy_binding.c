// Calls that pass through a trampoline: the loader's, and one of the same shape with its own name.
#include <unistd.h>

#include "target.h"

enum { NAP_MICROSECONDS = 20000 };

KEPT void nap(void) {
  usleep(NAP_MICROSECONDS);
  BARRIER();
}

KEPT void nap_by_jump(void) { sleep(0); }
KEPT void bind_symbol(void) { BARRIER(); }

// A stub pushes two words and jumps to the trampoline, which drops them and jumps to `nap`.
void stub(void);
__asm__(
    ".text\nstub: push $0; push $0; jmp trampoline\n"
    ".type trampoline, @function\ntrampoline:\n"
    ".cfi_startproc; .cfi_adjust_cfa_offset 16\n"
    "push %rbx; .cfi_adjust_cfa_offset 8\n"
    "call bind_symbol\n"
    "add $24, %rsp; .cfi_adjust_cfa_offset -24\n"
    "jmp nap; .cfi_endproc\n"
    ".size trampoline, . - trampoline\n");

int main(void) {
  nap();
  nap_by_jump();
  stub();
  return 0;
}
