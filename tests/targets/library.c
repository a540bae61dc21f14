// Linked by uses_library.c.
#include "target.h"

static int total;

static KEPT int library_helper(int amount) { return total += amount; }

KEPT int library_function(int amount) { return library_helper(amount); }

KEPT __attribute__((constructor)) void library_constructor(void) { total = 5; }
