// Calls into versions.c, calls memcpy, and has a function that is always inlined.
#include <stdio.h>
#include <string.h>

#include "target.h"

int answer(void);
int first_answer(void);
__asm__(".symver first_answer, answer@V1");
int twice(int value);

static inline __attribute__((always_inline)) int inlined_away(int value) {
  return twice(value) + 1;
}

KEPT int host(int value) { return inlined_away(value) * 3; }

KEPT void copier(char* to, const char* from, size_t size) {
  for (int i = 0; i < 50; ++i) {
    memcpy(to, from, size);
    BARRIER();
  }
}

int main(void) {
  static char from[300] = "copied";
  static char to[sizeof(from)];
  int sum = 0;
  for (int i = 0; i < 3; ++i) sum += first_answer();
  for (int i = 0; i < 5; ++i) sum += answer();
  for (int i = 0; i < 9; ++i) sum += host(i);
  copier(to, from, sizeof(from));
  printf("%d %s\n", sum, to);
  return 0;
}
