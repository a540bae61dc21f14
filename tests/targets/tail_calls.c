// Tail calls of every kind. Compilers make jumps of those in C only when they optimise.
#include <stdio.h>
#include <unistd.h>

#include "target.h"

static volatile int total;

KEPT void callee(int amount) { total += amount; }
KEPT void other(int amount) { total -= amount; }
KEPT void direct(int amount) { callee(amount + 1); }
KEPT void indirect(void (*function)(int), int amount) { function(amount); }

// Jumps to callee for an odd argument.
void conditional(int amount);
__asm__(
    ".text\n.type conditional, @function\nconditional:\n"
    "test $1, %edi; jnz callee; ret\n"
    ".size conditional, . - conditional\n");

KEPT void by_table(int choice) {
  switch (choice) {
    case 0:
      total += 11;
      break;
    case 1:
      total *= 3;
      break;
    case 2:
      total ^= 5;
      break;
    case 3:
      total -= 7;
      break;
    case 4:
      total &= 0xffff;
      break;
    case 5:
      total |= 64;
      break;
    default:
      break;
  }
}

// It ends in the C library, which has no probes.
KEPT void into_library(int microseconds) { usleep(microseconds); }
KEPT void by_pointer_into_library(int microseconds) { usleep(microseconds); }

int is_odd(int number);
KEPT int is_even(int number) { return number == 0 ? 1 : is_odd(number - 1); }
KEPT int is_odd(int number) { return number == 0 ? 0 : is_even(number - 1); }

int main(void) {
  for (int i = 0; i < 100; ++i) {
    direct(i);
    indirect(callee, i);
    conditional(i);
    by_table(i % 6);
  }
  for (int i = 0; i < 3; ++i) into_library(10000);
  // One call instruction, so both calls have the same return address in the same slot.
  void (*volatile functions[])(int) = {by_pointer_into_library, other};
  for (volatile int i = 0; i < 20; ++i) functions[i % 2](1);
  printf("%d %d\n", total, is_even(999));
  return 0;
}
