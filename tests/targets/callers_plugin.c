// Loaded by callers.c, after the functions that it calls were armed.
#include "target.h"

void hot(void);
int library_function(int amount);

KEPT void plugin_calls_hot(void) {
  hot();
  BARRIER();
}

KEPT void plugin_calls_nothing(void) { BARRIER(); }

KEPT void plugin_run(void) {
  for (int i = 0; i < 3000000; ++i) library_function(0);
}
