// Two coroutines yield inside traced functions, 100 times each. The second moves to another thread
// half way. Their stacks lie in main's frame, above the scheduler's.
#include <pthread.h>
#include <stdio.h>
#include <ucontext.h>

#include "target.h"

enum { kRounds = 100, kStackBytes = 1 << 16 };

static ucontext_t scheduler;
static ucontext_t coroutines[2];
static int steps;

KEPT void tick(void) { ++steps; }

KEPT void yield(int id) {
  swapcontext(&coroutines[id], &scheduler);
  tick();
  BARRIER();
}

KEPT void body(int id) {
  for (int i = 0; i < kRounds; ++i) yield(id);
  BARRIER();
}

KEPT void resume(int id) {
  swapcontext(&scheduler, &coroutines[id]);
  BARRIER();
}

KEPT void* finish_second(void* unused) {
  for (int i = kRounds / 2; i <= kRounds; ++i) resume(1);
  return unused;
}

int main(void) {
  char stacks[2][kStackBytes];
  for (int id = 0; id < 2; ++id) {
    getcontext(&coroutines[id]);
    coroutines[id].uc_stack = (stack_t){.ss_sp = stacks[id], .ss_size = kStackBytes};
    coroutines[id].uc_link = &scheduler;
    makecontext(&coroutines[id], (void (*)(void))body, 1, id);
  }
  for (int i = 0; i <= kRounds; ++i) {
    resume(0);
    if (i < kRounds / 2) resume(1);
  }
  pthread_t thread;
  pthread_create(&thread, NULL, finish_second, NULL);
  pthread_join(thread, NULL);
  printf("%d\n", steps);
  return 0;
}
