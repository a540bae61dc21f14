// Ways to spend a known time, and to measure it without the tracer. All are inlined and make their
// own system calls, so that the time is that of the function which uses them.
#pragma once

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <x86intrin.h>

#include "target.h"

#define INLINED static inline __attribute__((always_inline))

INLINED long system_call(long number, long first, long second, long third) {
  register long fourth __asm__("r10") = 0;
  __asm__ volatile("syscall"
                   : "+a"(number)
                   : "D"(first), "S"(second), "d"(third), "r"(fourth)
                   : "rcx", "r11", "memory");
  return number;
}

INLINED long now_ns(clockid_t clock) {
  struct timespec now = {0, 0};
  system_call(SYS_clock_gettime, clock, (long)&now, 0);
  return now.tv_sec * 1000000000L + now.tv_nsec;
}

INLINED void spin_ticks(unsigned long ticks) {
  for (const unsigned long end = __rdtsc() + ticks; __rdtsc() < end;) continue;
}

// By the thread's CPU clock, so a rival for the CPU does not shorten it.
INLINED void spin_us(long us) {
  const long end_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) + us * 1000;
  while (now_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns) spin_ticks(50000);
}

INLINED void sleep_us(long us) {
  const struct timespec time = {us / 1000000, us % 1000000 * 1000};
  system_call(SYS_nanosleep, (long)&time, 0, 0);
}

INLINED void stay_on_cpu(int cpu) {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  CPU_SET(cpu, &cpus);
  if (sched_setaffinity(0, sizeof(cpus), &cpus) != 0) abort();
}

struct node {
  struct node* next;
};

// As a function's whole body, its loop goes back to the entry.
INLINED struct node* last_of(struct node* node) {
  struct node* last = NULL;
  do {
    last = node;
    node = node->next;
  } while (node != NULL);
  return last;
}

struct times {
  long cpu_ns;
  long blocked_ns;
  long runnable_ns;
};

// The second number in the thread's schedstat file.
INLINED long runnable_ns(int schedstat) {
  char text[64] = "";
  system_call(SYS_pread64, schedstat, (long)text, sizeof(text) - 1);
  const char* at = text;
  while (*at != '\0' && *at++ != ' ') continue;
  long ns = 0;
  for (; *at >= '0'; ++at) ns = 10 * ns + *at - '0';
  return ns;
}

// Adds the thread's times so far, or with a sign of -1 takes them off.
INLINED void add_times(struct times* sum, int schedstat, long sign) {
  const long first_ns = runnable_ns(schedstat);
  for (long before_ns = first_ns;;) {
    const long cpu_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
    const long wall_ns = now_ns(CLOCK_MONOTONIC);
    const long after_ns = runnable_ns(schedstat);
    if (after_ns == before_ns) {
      sum->cpu_ns += sign * cpu_ns;
      sum->blocked_ns += sign * (wall_ns - cpu_ns - after_ns);
      sum->runnable_ns += sign * (sign < 0 ? first_ns : after_ns);
      return;
    }
    before_ns = after_ns;
  }
}
