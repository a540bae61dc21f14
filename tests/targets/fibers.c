// A coroutine with a hand-written switch. It yields 100 times and is never finished.
#include <stdio.h>

#include "target.h"

void switch_stack(void** save, void* load);
__asm__(
    ".text\n.type switch_stack, @function\nswitch_stack:\n"
    "push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15\n"
    "mov %rsp, (%rdi); mov %rsi, %rsp\n"
    "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx; ret\n"
    ".size switch_stack, . - switch_stack\n");

enum { kStackWords = 8192, kSavedRegisters = 6 };

static void* scheduler;
static void* fiber;
static int steps;

KEPT void yield(void) {
  switch_stack(&fiber, scheduler);
  ++steps;
}

KEPT void body(void) {
  for (;;) yield();
}

KEPT void resume(void) {
  switch_stack(&scheduler, fiber);
  BARRIER();
}

int main(void) {
  static _Alignas(16) void* stack[kStackWords];
  stack[kStackWords - 2] = (void*)body;
  fiber = &stack[kStackWords - 2 - kSavedRegisters];
  for (int i = 0; i < 100; ++i) resume();
  printf("%d\n", steps);
  return 0;
}
