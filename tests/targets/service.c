// A service of over 300 functions. It takes orders on its input, and echoes each when it is done.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "target.h"

// clang-format off
#define TEN(x, p) x(p##0) x(p##1) x(p##2) x(p##3) x(p##4) x(p##5) x(p##6) x(p##7) x(p##8) x(p##9)
#define FIFTY(x, p) TEN(x, p##0) TEN(x, p##1) TEN(x, p##2) TEN(x, p##3) TEN(x, p##4)
#define ALL(x) FIFTY(x, 1) FIFTY(x, 2)
// clang-format on

// Neighbours share a link, so each hot function takes a sleeper and a rare one with it.
#define DEFINE(n)                        \
  KEPT void hot_##n(void) { BARRIER(); } \
  KEPT void sleeper_##n(void) {          \
    usleep(300000);                      \
    BARRIER();                           \
  }                                      \
  KEPT void rare_##n(void) { BARRIER(); }
ALL(DEFINE)

#define ROW(n) {hot_##n, sleeper_##n, rare_##n},
static const struct row {
  void (*hot)(void);
  void (*sleeper)(void);
  void (*rare)(void);
} kRows[] = {ALL(ROW)};
enum { kRowCount = sizeof(kRows) / sizeof(kRows[0]) };

static volatile int is_busy;

static void* serve(void* unused) {
  while (is_busy) {
    for (int i = 0; i < kRowCount; i += 10) kRows[i].hot();
  }
  return unused;
}

static void* sleep_in(void* row) {
  ((const struct row*)row)->sleeper();
  return NULL;
}

// Each hot function turns hot while its neighbours are in use.
static void heat_up(void) {
  pthread_t sleepers[kRowCount];
  for (int i = 0; i < kRowCount; ++i) {
    pthread_create(&sleepers[i], NULL, sleep_in, (void*)&kRows[i]);
    for (int round = 0; round < 5; ++round) {
      for (int call = 0; call < 1000; ++call) kRows[i].hot();
      kRows[i].rare();
    }
  }
  for (int i = 0; i < kRowCount; ++i) pthread_join(sleepers[i], NULL);
}

KEPT void counted(void) { BARRIER(); }

static void* count(void* unused) {
  for (int i = 0; i < 20000; ++i) counted();
  return unused;
}

static void count_in_two_threads(void) {
  pthread_t other;
  pthread_create(&other, NULL, count, NULL);
  count(NULL);
  pthread_join(other, NULL);
}

// All the children wait for the end of one pipe, and then exec at once.
static void exec_in_a_crowd(void) {
  int start[2];
  if (pipe(start) != 0) abort();
  for (int i = 0; i < 60; ++i) {
    if (fork() != 0) continue;
    close(start[1]);
    if (read(start[0], &i, 1) == 0) execl("/proc/self/exe", "service", "count-once", NULL);
    abort();
  }
  close(start[1]);
  while (wait(NULL) > 0) continue;
}

static void obey(const char* order) {
  pthread_t server;
  if (strcmp(order, "serve") == 0) {
    is_busy = 1;
    pthread_create(&server, NULL, serve, NULL);
  }
  for (int i = 0; strcmp(order, "rare") == 0 && i < kRowCount; ++i) kRows[i].rare();
  if (strcmp(order, "heat-up") == 0) heat_up();
  if (strcmp(order, "count") == 0) count_in_two_threads();
  if (strcmp(order, "count-once") == 0) counted();
  if (strcmp(order, "crowd") == 0) exec_in_a_crowd();
  // From then on the child takes the orders.
  if (strcmp(order, "hand-over") == 0 && fork() != 0) _exit(wait(NULL) < 0);
}

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) obey(argv[i]);
  for (char order[32]; argc == 1 && fgets(order, sizeof(order), stdin) != NULL;) {
    order[strcspn(order, "\n")] = '\0';
    obey(order);
    if (puts(order) < 0 || fflush(stdout) != 0) abort();
  }
  return 0;
}
