// Throws too often for each unwinding to be watched, and then goes on in the same caller.
#include <unistd.h>

#include "target.h"

KEPT void Throw(int number) {
  if (number >= 0) throw number;
  BARRIER();
}

KEPT void Catch(int number) {
  try {
    Throw(number);
  } catch (int) {
    BARRIER();
  }
}

KEPT void Nap() {
  usleep(1000);
  BARRIER();
}

KEPT void Job() {
  for (int i = 0; i < 5; ++i) {
    for (int number = 0; number < 40000; ++number) Catch(number);
    Nap();
  }
  BARRIER();
}

int main() { Job(); }
