// branches [many|exits]: functions with every kind of control flow, whose lines gcov can count too.
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

#include "target.h"

static _Thread_local volatile long sink;

KEPT void note(long value) { sink += value; }

// The graph of Ball and Larus: AB, AC, BC, BD, CD, DE, DF and EF.
KEPT void six_ways(int to_b, int to_c, int to_e) {
  if (to_b) {
    note(1);
    if (!to_c) {
      goto d;
    }
  }
  note(2);
d:
  note(3);
  if (to_e) {
    note(4);
  }
  BARRIER();
}

KEPT void loops(int n) {
  for (int i = 0; i < n; ++i) {
    if (i % 3 == 0) {
      continue;
    }
    for (int j = 0; j < i; ++j) {
      note(j);
      if (j == 5) {
        break;
      }
    }
  }
}

KEPT void table(int which) {
  switch (which) {
    case 0:
      sink += 3;
      break;
    case 1:
      sink *= 5;
      __attribute__((fallthrough));
    case 2:
      sink ^= 7;
      break;
    case 3:
      note(which);
      return;
    case 5:
      sink -= 11;
      break;
    case 6:
      sink /= 13;
      break;
    default:
      sink = 0;
  }
  sink += 1;
}

KEPT void interprets(const char* code) {
  static void* const labels[] = {&&add, &&twice, &&stop};
  goto* labels[*code++ - '0'];
add:
  sink += 1;
  goto* labels[*code++ - '0'];
twice:
  sink *= 2;
  goto* labels[*code++ - '0'];
stop:
  sink -= 1;
}

KEPT void recurses(int depth) {
  if (depth > 0) {
    recurses(depth - 1);
    if (depth % 2 == 0) {
      recurses(depth - 2);
    }
  }
  BARRIER();
}

// Which of its four ends a call comes to tells what the first test gave.
KEPT void sorts_out(int a, int b) {
  if (a) {
    if (b) {
      sink = 1;
    } else {
      sink *= 3;
    }
    sink += 5;
  } else {
    if (b > 1) {
      sink ^= 7;
    } else {
      sink /= 9;
    }
    sink -= 2;
  }
}

static jmp_buf retry;

KEPT void fails_if(int condition) {
  if (condition) longjmp(retry, 1);
}

KEPT void retries(void) {
  static int tries;
  if (setjmp(retry) != 0) {
    note(tries);
  }
  fails_if(++tries < 4);
  note(0);
}

KEPT void exits_at(int round) {
  if (round == 7) exit(0);
}

KEPT void serves(void) {
  for (int round = 1;; ++round) exits_at(round);
}

#define TEST(bit) \
  if (bits >> (bit)&1) note(bit)
#define FOUR_TESTS(first) \
  TEST(first);            \
  TEST((first) + 1);      \
  TEST((first) + 2);      \
  TEST((first) + 3)

KEPT void many_ways(unsigned bits) {
  FOUR_TESTS(0);
  FOUR_TESTS(4);
  FOUR_TESTS(8);
  FOUR_TESTS(12);
  BARRIER();
}

static void* work(void* unused) {
  for (int way = 0; way < 8; ++way) {
    for (int i = 0; i <= way; ++i) six_ways(way & 1, way & 2, way & 4);
    sorts_out(way & 1, way / 2);
  }
  for (int i = 0; i < 12; ++i) loops(i);
  for (int i = 0; i < 50; ++i) table(i * i % 9 + i % 2 - 1);
  interprets("0010012");
  recurses(9);
  return unused;
}

int main(int argc, char** argv) {
  const int mode = argc > 1 ? argv[1][0] : 0;
  if (mode == 'e') serves();
  for (unsigned bits = 0; mode == 'm' && bits < 1 << 15; ++bits) many_ways(bits);
  pthread_t threads[2];
  for (int i = 0; i < 2; ++i) pthread_create(&threads[i], NULL, work, NULL);
  for (int i = 0; i < 2; ++i) pthread_join(threads[i], NULL);
  retries();
  work(NULL);
  printf("%ld\n", sink);
  return 0;
}
