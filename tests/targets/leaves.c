// leaves FUNCTION CALLS: after a line of input, calls a function of leaves.S that often and prints
// the nanoseconds that one call took.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef long Leaf(long value);

Leaf endbr_push, push, nothing_cheap;

static double now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(int argc, char** argv) {
  if (argc != 3) return 1;
  Leaf* leaf = strcmp(argv[1], "push") == 0 ? push : nothing_cheap;
  if (strcmp(argv[1], "endbr_push") == 0) leaf = endbr_push;
  const long calls = strtol(argv[2], NULL, 10);
  getchar();
  const double start_ns = now_ns();
  for (long done = 0; done < calls;) done = leaf(done);
  printf("%f\n", (now_ns() - start_ns) / (double)calls);
  return 0;
}
