// Exceptions that cross segments of a split stack, which lie in separate mappings.
#include <sys/mman.h>
#include <unistd.h>

#include "target.h"

static volatile int total;

extern "C" {

KEPT void recovers() { total = total + 1; }

KEPT void throws() {
  volatile unsigned char space[32 << 20];
  space[0] = 1;
  usleep(1000);
  if (space[0] == 1) throw 1;
}

KEPT void passes() {
  volatile unsigned char space[8 << 20];
  space[0] = 1;
  throws();
  total = space[0];
}

KEPT void catches() {
  // The kernel would otherwise join this segment's mapping with the next one's.
  if (mmap(nullptr, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED) return;
  try {
    passes();
  } catch (int) {
    recovers();
  }
  BARRIER();
}
}

int main() {
  for (int i = 0; i < 3; ++i) catches();
  return 0;
}
