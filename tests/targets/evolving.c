// Built twice. With NEXT_BUILD everything moves, and six functions change, each in one way.
#include <stdio.h>
#include <unistd.h>

#include "target.h"

#ifdef NEXT_BUILD
#define PICK(before, after) after
int added_data[100] = {1};
KEPT int added(void) { return puts("added") + added_data[7]; }
#else
#define PICK(before, after) before
#endif

static volatile int total;

KEPT int straight(int value) { return value + total; }

KEPT int calls_straight(int value) { return straight(value) + straight(value + 1); }

KEPT void loops(int times) {
  for (int i = 0; i < times; ++i) total += calls_straight(i);
}

KEPT int prints(void) { return puts("the same text") + 1; }

KEPT int other_registers(void) {
  int value = 0;
  __asm__ volatile(PICK("mov $5, %%ecx; mov %%ecx, %0", "mov $5, %%r8d; mov %%r8d, %0")
                   : "=a"(value)
                   :
                   : "ecx", "r8");
  return value;
}

KEPT int new_constant(int value) { return value ^ PICK(1234, 1235); }

KEPT double new_fraction(double value) { return value * PICK(1.5, 1.75); }

KEPT int new_callee(void) { return PICK(other_registers, prints)() + 1; }

KEPT void new_branch(int value) {
  if (PICK(1, value > 3)) total = value;
}

KEPT int new_order(int a, int b) { return PICK(a / b, b / a); }

KEPT int new_text(void) { return puts(PICK("größe", "grüße")) + 1; }

KEPT void wrapped(void) {
  usleep(2000);
  BARRIER();
}

KEPT void wrapper(void) {
  wrapped();
  BARRIER();
}

KEPT void by_pointer(void) { total = 0; }

static void (*volatile pointer)(void) = by_pointer;

KEPT void calls_pointer(void) {
  pointer();
  BARRIER();
}

int main(void) {
  loops(1000);
  for (int i = 0; i < 5; ++i) wrapper();
  calls_pointer();
  return 0;
}
