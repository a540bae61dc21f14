// stacks MODE: spends CPU time in `spin`, which each mode reaches in a way of its own.
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "target.h"

static inline __attribute__((always_inline)) void count_down(void) {
  for (volatile int left = 200000; left > 0;) --left;
}

static long cpu_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

KEPT void spin(int ms) {
  for (const long end = cpu_ms() + ms; cpu_ms() < end;) count_down();
}

// Its frame is larger than what perf copies of a stack.
KEPT void with_buffer(int ms) {
  char buffer[40000];
  __asm__ volatile("" : : "r"(buffer) : "memory");
  spin(ms);
  BARRIER();
}

KEPT void heavy(void) {
  with_buffer(30);
  BARRIER();
}

KEPT void light(void) {
  spin(10);
  BARRIER();
}

KEPT void both(void) {
  for (int round = 0; round < 10; ++round) {
    heavy();
    light();
  }
}

KEPT int compare(const void* a, const void* b) {
  spin(200);
  return *(const int*)a - *(const int*)b;
}

KEPT void sorts(void) {
  int numbers[] = {2, 1};
  qsort(numbers, 2, sizeof(int), compare);
}

KEPT void on_signal(int number) {
  (void)number;
  spin(200);
  BARRIER();
}

KEPT void signals(void) {
  signal(SIGUSR1, on_signal);
  raise(SIGUSR1);
  BARRIER();
}

KEPT void* in_thread(void* unused) {
  spin(200);
  return unused;
}

KEPT void descend(int depth) {
  if (depth == 0) spin(200);
  if (depth > 0) descend(depth - 1);
  BARRIER();
}

KEPT void jumps_away(void) { spin(200); }

KEPT void scribbles(void) {
  void* volatile* return_address = (void* volatile*)__builtin_frame_address(0) + 1;
  void* volatile* frame_pointer = return_address - 1;
  void* const saved[] = {*frame_pointer, *return_address};
  *frame_pointer = *return_address = (void*)0x123456789;
  spin(200);
  *frame_pointer = saved[0];
  *return_address = saved[1];
}

KEPT void touch(int pages) {
  volatile char* memory = mmap(NULL, pages * 4096L, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise((void*)memory, pages * 4096L, MADV_NOHUGEPAGE);
  for (int page = 0; page < pages; ++page) memory[page * 4096L] = 1;
  munmap((void*)memory, pages * 4096L);
}

KEPT void faults(void) {
  for (int round = 0; round < 100; ++round) touch(2000);
}

KEPT void loads_in_child(void) {
  if (fork() == 0) {
#ifndef STATIC
    dlopen("libm.so.6", RTLD_NOW);
#endif
    both();
    _exit(0);
  }
  wait(NULL);
}

static inline __attribute__((always_inline)) void measure_text(long rounds) {
  static char text[100000];
  memset(text, 'x', sizeof(text) - 1);
  for (long round = 0; round < rounds; ++round)
    __asm__ volatile("" : : "r"(strlen(text)) : "memory");
}

KEPT void measures_steadily(long rounds) { measure_text(rounds); }
KEPT void measures_more(long size) { measure_text(size * size); }

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "";
  pthread_t thread;
  if (strcmp(mode, "both") == 0) both();
  if (strcmp(mode, "sorts") == 0) sorts();
  if (strcmp(mode, "signals") == 0) signals();
  if (strcmp(mode, "deep") == 0) descend(argc > 2 ? atoi(argv[2]) : 0);
  if (strcmp(mode, "jumps") == 0) jumps_away();
  if (strcmp(mode, "scribbles") == 0) scribbles();
  if (strcmp(mode, "loads") == 0) loads_in_child();
  if (strcmp(mode, "measures") == 0 && argc > 3) {
    measures_steadily(atol(argv[2]));
    measures_more(atol(argv[3]));
  }
  if (strcmp(mode, "faults") == 0) faults();
  if (strcmp(mode, "thread") == 0 && pthread_create(&thread, NULL, in_thread, NULL) == 0)
    pthread_join(thread, NULL);
  if (strcmp(mode, "waits") == 0 && puts("ready") > 0 && fflush(stdout) == 0) {
    while (getchar() != EOF) both();
  }
  return 0;
}
