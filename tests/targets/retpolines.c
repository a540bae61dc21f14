// Indirect jumps, indirect calls and returns of every kind, to be built with retpolines.
#include <stdio.h>
#include <unistd.h>

#include "target.h"

typedef void Action(int);

static volatile int total;

KEPT void callee(int amount) { total += amount; }
KEPT void jumps(Action* action, int amount) { action(amount); }

KEPT void calls(Action* action, int amount) {
  action(amount);
  BARRIER();
}

KEPT void picks(Action* odd, Action* even, int amount) {
  if (amount % 4 == 0) return;
  if (amount % 2 == 1) {
    odd(amount);
  } else {
    total ^= 3;
    even(-amount);
  }
}

// With retpolines inlined, these two look like thunks.
KEPT void empty(void) {}
KEPT void only_jumps(void (*action)(void)) { action(); }

KEPT void computed_goto(int choice) {
  static void* const kLabels[] = {&&first, &&second};
  goto* kLabels[choice];
first:
  total += 5;
  return;
second:
  total -= 3;
}

KEPT void into_library(int microseconds) {
  if (microseconds == 0) return;
  total += 1;
  usleep(microseconds);
}

// Conditional jumps to thunks that have no symbol. Each is taken for an odd amount.
void jumps_if_odd(Action* action, int amount);
void returns_if_odd(int amount);
__asm__(
    ".text\n.globl jumps_if_odd, returns_if_odd\n"
    ".type jumps_if_odd, @function\njumps_if_odd:\n"
    "mov %rdi, %r11; mov %esi, %edi; test $1, %edi; jnz .Lindirect; ret\n"
    ".size jumps_if_odd, . - jumps_if_odd\n"
    ".type returns_if_odd, @function\nreturns_if_odd:\n"
    "test $1, %edi; jnz .Lreturn; jmp callee\n"
    ".size returns_if_odd, . - returns_if_odd\n"
    ".Lindirect: call 2f; 1: pause; lfence; jmp 1b; 2: mov %r11, (%rsp); ret\n"
    ".Lreturn: call 2f; 1: pause; lfence; jmp 1b; 2: lea 8(%rsp), %rsp; ret\n");

// Or a compiler may make a copy of each callee for its one target.
static Action* volatile to_callee = callee;
static Action* volatile to_returns_if_odd = returns_if_odd;
static void (*volatile to_empty)(void) = empty;

int main(void) {
  for (int i = 0; i < 100; ++i) {
    jumps(to_callee, i);
    calls(to_callee, i);
    picks(to_callee, to_callee, i);
    only_jumps(to_empty);
    computed_goto(i % 2);
    jumps_if_odd(callee, i);
    jumps(to_returns_if_odd, i);
  }
  for (int i = 0; i < 3; ++i) into_library(5000 * i);
  printf("%d\n", total);
  return 0;
}
