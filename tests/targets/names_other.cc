// The other static `worker` of names.cc.
#include "target.h"

extern int total;

extern "C" {
static KEPT void worker() { total += 100; }
}

void CallOtherWorker() {
  worker();
  BARRIER();
}
