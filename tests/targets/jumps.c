// Usage: jumps MEANS [TIMES]. Leaves two frames by those means, by default 1,023 times.
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "target.h"

static sigjmp_buf way_out;
static void* builtin_way_out[5];
static const char* means;

KEPT void handler(int number) { siglongjmp(way_out, number); }

KEPT void inner(void) {
  if (strcmp(means, "builtin") == 0) __builtin_longjmp(builtin_way_out, 1);
  if (strcmp(means, "signal") == 0 && raise(SIGUSR1) != 0) abort();
  siglongjmp(way_out, 1);
}

KEPT void outer(void) {
  inner();
  BARRIER();
}

KEPT void after(void) { BARRIER(); }

KEPT void attempt(void) {
  if (strcmp(means, "builtin") == 0) {
    if (__builtin_setjmp(builtin_way_out) == 0) outer();
  } else if (sigsetjmp(way_out, 1) == 0) {
    outer();
  }
  after();
  BARRIER();
}

int main(int argc, char** argv) {
  static char signal_stack[1 << 16];
  const stack_t stack = {.ss_sp = signal_stack, .ss_size = sizeof(signal_stack)};
  const struct sigaction action = {.sa_handler = handler, .sa_flags = SA_ONSTACK};
  if (argc < 2 || sigaltstack(&stack, NULL) != 0 || sigaction(SIGUSR1, &action, NULL) != 0)
    return 1;
  means = argv[1];
  const long times = argc > 2 ? strtol(argv[2], NULL, 10) : 1023;
  for (long i = 0; i < times; ++i) attempt();
  usleep(300000);
  puts("done");
  return 0;
}
