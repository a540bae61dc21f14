// Has one function in a segment that can be written to.
#include "target.h"

void in_writable(void);
__asm__(
    ".pushsection .w, \"awx\"\n"
    ".type in_writable, @function\n"
    "in_writable: push %rbp; pop %rbp; ret\n"
    ".size in_writable, . - in_writable\n"
    ".popsection");

int main(void) {
  in_writable();
  BARRIER();
  return 0;
}
