// stages [PERCENT [ROUNDS [ITEMS]]]: five stages of about equal time. `parse` does PERCENT more
// work. With FORGETS_FLAG a table is filled at each lookup; with INLINED `render` is part of its
// caller.
#include <stdlib.h>
#include <string.h>

#include "target.h"

static long items;
static volatile unsigned sink;
static unsigned char bytes[4096];
static unsigned formats[2048];

static inline __attribute__((always_inline)) void mix(long rounds) {
  unsigned state = sink;
  for (long i = 0; i < rounds; ++i) state = state * 31 + (state >> 7) + bytes[i % sizeof(bytes)];
  sink = state;
}

KEPT void fill_formats(void) {
  for (unsigned i = 0; i < 2048; ++i) formats[i] = sink + i;
}

KEPT unsigned find_format(unsigned code) {
  static int filled;
  if (!filled) {
#ifndef FORGETS_FLAG
    filled = 1;
#endif
    fill_formats();
  }
  return formats[code % 2048];
}

KEPT void parse(long percent) { mix(items * (100 + percent) / 100); }

KEPT void check(void) {
  unsigned state = sink | 1;
  for (long i = 0; i < items / 3; ++i) state = state / (unsigned)(i | 3) + 0x9e3779b9;
  sink = state;
}

KEPT void order(void) {
  for (long i = 0; i < items; ++i) bytes[(sink + i * 7) % sizeof(bytes)] += (unsigned char)i;
}

KEPT void convert(void) {
  mix(items * 9 / 10);
  for (unsigned i = 0; i < items / 100; ++i) sink = find_format(i);
}

#ifdef INLINED
static inline
    __attribute__((always_inline))
#else
KEPT
#endif
    void
    render(void) {
  mix(items);
}

int main(int argc, char** argv) {
  const long percent = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
  const long rounds = argc > 2 ? strtol(argv[2], NULL, 10) : 50;
  items = argc > 3 ? strtol(argv[3], NULL, 10) : 500000;
  for (long round = 0; round < rounds; ++round) {
    parse(percent);
    check();
    order();
    convert();
    render();
  }
  return 0;
}
