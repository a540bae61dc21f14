// patched MODE [N]: work for the tests of patches.
#define _GNU_SOURCE
#include <dirent.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "target.h"

typedef int Hazard(int);
Hazard entered_midway, enters_from_nearby, enters_from_afar, shares_its_end,
    flags_outlive_the_first_instruction, trusts_its_callees, keeps_data_in_the_red_zone,
    jumps_through_the_red_zone, leaves_if_odd, switches, computes_its_target, loops_to_its_start,
    has_a_short_exit, follows_at_once;

static void run_hazards(void) {
  static Hazard* const hazards[] = {entered_midway,
                                    enters_from_nearby,
                                    enters_from_afar,
                                    shares_its_end,
                                    flags_outlive_the_first_instruction,
                                    trusts_its_callees,
                                    keeps_data_in_the_red_zone,
                                    jumps_through_the_red_zone,
                                    leaves_if_odd,
                                    switches,
                                    computes_its_target,
                                    loops_to_its_start,
                                    has_a_short_exit,
                                    follows_at_once};
  for (size_t i = 0; i < sizeof(hazards) / sizeof(hazards[0]); ++i) {
    for (int argument = 0; argument < 10; ++argument) printf("%d ", hazards[i](argument));
  }
}

static long now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}

KEPT long tiny(long number) { return number * 3 + 1; }

KEPT void rare(void) {
  usleep(1000);
  BARRIER();
}

KEPT void* call_tiny(void* times) {
  for (long i = 0; i < *(long*)times; ++i) tiny(i);
  rare();
  return NULL;
}

// It takes 20 us.
KEPT void medium(void) {
  for (const long end_ns = now_ns() + 20000; now_ns() < end_ns;) continue;
}

KEPT long fibonacci(int n) {
  const long sum = n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
  BARRIER();
  return sum;
}

static void run_threads(long times) {
  pthread_t threads[4];
  for (int i = 0; i < 4; ++i) pthread_create(&threads[i], NULL, call_tiny, &times);
  for (int i = 0; i < 4; ++i) pthread_join(threads[i], NULL);
}

static void run_children(long count, long times, int one_at_a_time) {
  for (long i = 0; i < count; ++i) {
    if (fork() == 0) {
      for (long call = 0; call < times; ++call) tiny(call);
      _exit(0);
    }
    if (one_at_a_time) wait(NULL);
  }
  while (wait(NULL) > 0) continue;
}

static void show_surroundings(void) {
  DIR* descriptors = opendir("/proc/self/fd");
  for (const struct dirent* entry; (entry = readdir(descriptors)) != NULL;) puts(entry->d_name);
  sigset_t blocked;
  sigprocmask(SIG_BLOCK, NULL, &blocked);
  for (int signal = 1; signal < SIGRTMAX; ++signal) printf("%d", sigismember(&blocked, signal));
}

// Until a line comes in, with a line out for each.
static void serve(long times) {
  for (char line[16]; fgets(line, sizeof(line), stdin) != NULL; fflush(stdout)) {
    call_tiny(&times);
    fputs(line, stdout);
  }
}

static void* serve_on_thread(void* times) {
  serve(*(long*)times);
  return NULL;
}

static void scribble_on_counters(void) {
  FILE* maps = fopen("/proc/self/maps", "r");
  char* start;
  char* end;
  for (char line[512]; fgets(line, sizeof(line), maps) != NULL;) {
    if (strstr(line, "rw-s") != NULL && sscanf(line, "%p-%p", &start, &end) == 2)
      memset(start + 4096, 0xfe, end - start - 4096);
  }
}

#define IS(mode) (strcmp(argv[1], mode) == 0)

int main(int argc, char** argv) {
  long count = argc > 2 ? atol(argv[2]) : 0;
  pthread_t thread;
  if (IS("hazards")) run_hazards();
  if (IS("tiny") || IS("scribble")) call_tiny(&count);
  if (IS("scribble")) scribble_on_counters();
  for (long i = 0; IS("medium") && i < count; ++i) medium();
  if (IS("fibonacci")) printf("%ld\n", fibonacci((int)count));
  if (IS("threads")) run_threads(count);
  if (IS("forks")) run_children(count, 10, 1);
  if (IS("workers")) run_children(50, count, 0);
  if (IS("surroundings")) show_surroundings();
  if (IS("serve")) serve(count);
  if (IS("serve-on-thread") && pthread_create(&thread, NULL, serve_on_thread, &count) == 0)
    pthread_join(thread, NULL);
  if (IS("block") && sigprocmask(SIG_BLOCK, &(sigset_t){{0x5555}}, NULL) == 0)
    execv(argv[2], argv + 2);
  // PR_SET_MDWE, which forbids memory that is writable and executable, or ever was the former.
  if (IS("mdwe")) {
    prctl(65, 1, 0, 0, 0);
    execv(argv[2], argv + 2);
  }
  return 0;
}
