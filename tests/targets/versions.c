// A library with two versions of one function, and an IFUNC. versions.map names the versions.
#include "target.h"

KEPT int answer_old(void) { return 1; }
KEPT int answer_new(void) { return 2; }
__asm__(".symver answer_old, answer@V1\n.symver answer_new, answer@@V2");

static volatile int prefers_slow;

static KEPT int twice_slowly(int value) { return value + value + prefers_slow; }
static KEPT int twice_quickly(int value) { return value * 2; }
static KEPT int (*pick_twice(void))(int) { return prefers_slow ? twice_slowly : twice_quickly; }

int twice(int value) __attribute__((ifunc("pick_twice")));
