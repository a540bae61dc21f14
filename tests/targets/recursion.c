// Recurses 5,000 deep, directly and mutually, and rests at the bottom.
#include <stdio.h>
#include <unistd.h>

#include "target.h"

enum { kDepth = 5000 };

KEPT void bottom(void) {
  usleep(10000);
  BARRIER();
}

KEPT void direct(int left) {
  left > 1 ? direct(left - 1) : bottom();
  BARRIER();
}

void pong(int left);

KEPT void ping(int left) {
  pong(left - 1);
  BARRIER();
}

KEPT void pong(int left) {
  left > 1 ? ping(left - 1) : bottom();
  BARRIER();
}

int main(void) {
  direct(kDepth);
  ping(kDepth);
  puts("done");
  return 0;
}
