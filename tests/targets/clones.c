// With -O2, gcc makes rare.cold, guarded.part.0, fields.isra.0 and scaled.constprop.0 of these.
#include <stdio.h>

#include "target.h"

static volatile int total;

KEPT __attribute__((cold)) void complain(void) { ++total; }

KEPT int rare(int number) {
  if (number % 10 == 0) {
    complain();
    return total * 3;
  }
  return number;
}

struct Pair {
  int first;
  int second;
};

static __attribute__((noinline)) int fields(const struct Pair* pair) {
  return pair->first * pair->second + total;
}

static __attribute__((noinline)) int scaled(int number, int factor) {
  return number * factor + total;
}

static int guarded(int number) {
  if (__builtin_expect(number % 4 != 0, 1)) return 0;
  for (int i = 0; i < number; ++i) {
    total += printf("%.0d", 0) + printf("%.0d", 0) + printf("%.0d", 0) + printf("%.0d", 0);
    total += printf("%.0d", 0) + printf("%.0d", 0) + printf("%.0d", 0) + printf("%.0d", 0);
  }
  return total;
}

KEPT int use_guarded(int number) {
  return guarded(number) + guarded(number + 1) + guarded(number + 2);
}

int main(void) {
  int sum = 0;
  for (int i = 0; i < 100; ++i) {
    const struct Pair pair = {i, sum & 3};
    sum += rare(i) + fields(&pair) + scaled(i, 7) + use_guarded(i);
  }
  printf("%d\n", sum);
  return 0;
}
