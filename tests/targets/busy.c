// busy THREADS CALLS: each thread calls `step` that often. With a third argument it first waits
// for a line of input.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "target.h"

static long calls;

KEPT long step(long value) { return value * 3 + 1; }

KEPT void* run(void* unused) {
  pthread_setname_np(pthread_self(), "runner");
  unsigned long sum = 0;
  for (long i = 0; i < calls; ++i) sum += step(i);
  printf("%lu\n", sum);
  return unused;
}

int main(int argc, char** argv) {
  pthread_t threads[1024];
  if (argc < 3 || (argc > 3 && getchar() == EOF)) return 1;
  const long count = strtol(argv[1], NULL, 10);
  calls = strtol(argv[2], NULL, 10);
  for (long i = 0; i < count; ++i) pthread_create(&threads[i], NULL, run, NULL);
  for (long i = 0; i < count; ++i) pthread_join(threads[i], NULL);
  return 0;
}
