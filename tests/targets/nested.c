// main calls outer 10 times; each outer calls middle 5 times; each middle calls leaf 3 times.
#include <stdio.h>
#include <unistd.h>

#include "target.h"

static volatile int total;

KEPT void leaf(void) { ++total; }

KEPT void middle(void) {
  for (int i = 0; i < 3; ++i) leaf();
  BARRIER();
}

KEPT void outer(void) {
  for (int i = 0; i < 5; ++i) middle();
  BARRIER();
}

KEPT void nap(void) {
  usleep(20000);
  BARRIER();
}

KEPT void never_called(void) { BARRIER(); }

KEPT __attribute__((constructor)) void before_main(void) { ++total; }

int main(void) {
  for (int i = 0; i < 10; ++i) outer();
  nap();
  printf("%d\n", total);
  return 0;
}
