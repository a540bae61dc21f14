// workload KIND [NUMBER]: programs whose time is known beforehand.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "target.h"

static long number;

static inline __attribute__((always_inline)) void spin(long rounds) {
  for (long i = 0; i < rounds; ++i)
    __asm__ volatile("imul %%eax, %%eax; imul %%eax, %%eax" ::: "eax");
}

static double seconds(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

KEPT long tiny(long value) { return value + 1; }

KEPT void slow(void) {
  usleep(50000);
  BARRIER();
}

// Recursive, so that many of its frames are open when it is throttled. Its time outweighs the
// error of its probes' cost, so that its caller's time is a true bound.
KEPT long hot(long depth) {
  spin(100);
  const long below = depth > 0 ? hot(depth - 1) : 0;
  BARRIER();
  return below + 1;
}

KEPT void* batch(void* unused) {
  for (int i = 0; i < 1000; ++i) hot(19);
  BARRIER();
  return unused;
}

KEPT void* rounds(void* unused) {
  for (int i = 0; i < 20; ++i) {
    batch(NULL);
    slow();
  }
  BARRIER();
  return unused;
}

// These two use that much CPU time.
KEPT void burn(double duration) {
  const double end = seconds(CLOCK_THREAD_CPUTIME_ID) + duration;
  while (seconds(CLOCK_THREAD_CPUTIME_ID) < end) spin(20000);
}

KEPT void burn_in_made_code(double duration) {
  static const unsigned char kCountDown[] = {0xff, 0xcf, 0x75, 0xfc, 0xc3};
  void* code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANON, -1, 0);
  memcpy(code, kCountDown, sizeof(kCountDown));
  char path[64];
  snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
  FILE* map = number != 0 ? fopen(path, "w") : NULL;
  if (map != NULL && (fprintf(map, "%p 5 made at run time\n", code) < 0 || fclose(map) != 0))
    abort();
  const double end = seconds(CLOCK_THREAD_CPUTIME_ID) + duration;
  while (seconds(CLOCK_THREAD_CPUTIME_ID) < end) ((void (*)(int))code)(1000000);
}

KEPT void mixed(void) {
  burn(0.3);
  usleep(200000);
  BARRIER();
}

KEPT void twenty_tiny_calls(void) {
  spin(number);
  for (long i = 0; i < 20;) i = tiny(i);
  BARRIER();
}

// Every fourth call is slow.
KEPT void periodic(int call) {
  if (call % 4 == 0) usleep(1000);
  BARRIER();
}

int main(int argc, char** argv) {
#define IS(word) (argc > 1 && strcmp(argv[1], word) == 0)
  number = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
  if (IS("hot")) rounds(NULL);
  if (IS("late")) {
    for (int i = 0; i < 10; ++i) slow();
    rounds(NULL);
  }
  if (IS("threads")) {
    pthread_t threads[8];
    for (int i = 0; i < 8; ++i) pthread_create(&threads[i], NULL, rounds, NULL);
    for (int i = 0; i < 8; ++i) pthread_join(threads[i], NULL);
  }
  for (int i = 0; i < 4 && IS("forks"); ++i) {
    if (fork() == 0) _exit(rounds(NULL) != NULL);
  }
  while (wait(NULL) > 0) continue;
  if (IS("mixed")) mixed();
  for (int i = 0; i < 10000000 && IS("clock"); ++i) seconds(CLOCK_MONOTONIC);
  if (IS("jit")) burn_in_made_code(0.3);
  for (int i = 0; i < 1600 && IS("periodic"); ++i) periodic(i);
  if (IS("tiny")) {
    const double start = seconds(CLOCK_MONOTONIC);
    for (int i = 0; i < 500; ++i) twenty_tiny_calls();
    fprintf(stderr, "%f\n", (seconds(CLOCK_MONOTONIC) - start) / 500 * 1e9);
  }
  return 0;
}
