// The fixed part of the programs that tests/support/known_program.cc writes. It runs f0 on the CPU
// that its argument names, and prints the true figures of each function.
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <unistd.h>

#include "known_times.h"

#ifndef CALLERS
#define CALLERS (-1)
#endif

static const int kCallers[] = {CALLERS};
enum { kTree = sizeof(kCallers) / sizeof(kCallers[0]), kHot = kTree, kWalk = kHot + 3, kAll };
enum { kNodes = 10000, kTimerSlackNs = 55000 };
static const unsigned long kTicksOfHot[] = {100, 3000, 40000};

static struct {
  long calls;
  struct times own;
  struct times beneath;
  long stolen_ns;  // Within the blocked time.
  int runnable_is_unknown;
} truth[kAll];

static int schedstat;
static long hot_ns[3];
static long ns_per_1000_nodes;
static struct node nodes[kNodes];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static sem_t wanted, held;
static long hold_us;

KEPT void hot0(long sleep) { sleep > 0 ? sleep_us(sleep) : spin_ticks(kTicksOfHot[0]); }
KEPT void hot1(long sleep) { sleep > 0 ? sleep_us(sleep) : spin_ticks(kTicksOfHot[1]); }
KEPT void hot2(long sleep) { sleep > 0 ? sleep_us(sleep) : spin_ticks(kTicksOfHot[2]); }
KEPT struct node* walk(struct node* node) { return last_of(node); }

KEPT void* hold_mutex(void* unused) {
  while (sem_wait(&wanted) == 0 && hold_us > 0) {
    pthread_mutex_lock(&mutex);
    sem_post(&held);
    sleep_us(hold_us);
    pthread_mutex_unlock(&mutex);
  }
  return unused;
}

INLINED void wait_for_mutex(long us) {
  hold_us = us;
  sem_post(&wanted);
  sem_wait(&held);
  pthread_mutex_lock(&mutex);
  pthread_mutex_unlock(&mutex);
}

// For times that no clock can measure while probes are being hit.
INLINED void credit(int caller, int leaf, long calls, long cpu_ns, long blocked_ns) {
  truth[leaf].calls += calls;
  truth[leaf].own.cpu_ns += cpu_ns;
  truth[leaf].own.blocked_ns += blocked_ns;
  truth[leaf].runnable_is_unknown = truth[caller].runnable_is_unknown = 1;
  if (leaf == caller) return;
  truth[caller].beneath.cpu_ns += cpu_ns;
  truth[caller].beneath.blocked_ns += blocked_ns;
}

// Out of line, it would be one more function. A local whose address is taken would rule out tail
// calls, were it not for the braces.
#define MEASURED(id, act)                     \
  {                                           \
    add_times(&truth[id].own, schedstat, -1); \
    act;                                      \
    add_times(&truth[id].own, schedstat, 1);  \
  }

#define COUNT(id) ++truth[id].calls
// While a thread spins, only a hypervisor can keep its clocks apart.
#define SPIN(id, us)                                              \
  {                                                               \
    const long blocked_ns = truth[id].own.blocked_ns;             \
    MEASURED(id, spin_us(us));                                    \
    truth[id].stolen_ns += truth[id].own.blocked_ns - blocked_ns; \
  }
#define SLEEP(id, us) MEASURED(id, sleep_us(us))
#define LOCK(id, us) MEASURED(id, wait_for_mutex(us))
#define WALK(id, count)           \
  walk(&nodes[kNodes - (count)]); \
  credit(id, kWalk, 1, ns_per_1000_nodes*(count) / 1000, 0)
#define CALL_HOT(id, leaf, count)                  \
  for (long i = 0; i < (count); ++i) hot##leaf(0); \
  credit(id, kHot + (leaf), count, hot_ns[leaf] * (count), 0)
#define SLEEP_IN_HOT(id, us) \
  hot0(us);                  \
  credit(id, kHot, 1, 0, 1000L * (us) + kTimerSlackNs)
#define END_IN_SLEEP(id, us)                          \
  credit(id, id, 0, 0, 1000L * (us) + kTimerSlackNs); \
  usleep(us)
#define REPEAT(callee, count)                 \
  for (int i = 0; i < (count); ++i) callee(); \
  BARRIER()
#define BY_POINTER(callee, count)            \
  {                                          \
    void (*volatile pointer)(void) = callee; \
    REPEAT(pointer, count);                  \
  }

// Times inlined copies of the leaves, which have no probes.
INLINED void time_leaves(void) {
  enum { kRounds = 200 };
  for (int i = 0; i + 1 < kNodes; ++i) nodes[i].next = &nodes[i + 1];
  for (int leaf = 0; leaf < 3; ++leaf) {
    const long start_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
    const long rounds = kRounds << (3 * (2 - leaf));
    for (long i = 0; i < rounds; ++i) spin_ticks(kTicksOfHot[leaf]);
    hot_ns[leaf] = (now_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) / rounds;
  }
  const long start_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
  for (int i = 0; i < kRounds; ++i) __asm__ volatile("" ::"r"(last_of(nodes)) : "memory");
  ns_per_1000_nodes = (now_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) / kRounds / (kNodes / 1000);
}

INLINED void print_truth(void) {
  for (int id = kAll - 1; id >= 0; --id) {
    const long cpu_ns = truth[id].own.cpu_ns + truth[id].beneath.cpu_ns;
    const long blocked_ns = truth[id].own.blocked_ns + truth[id].beneath.blocked_ns;
    if (id > 0 && id < kTree) {  // NOLINT(misc-redundant-expression): not in a generated tree.
      truth[kCallers[id]].beneath.cpu_ns += cpu_ns;
      truth[kCallers[id]].beneath.blocked_ns += blocked_ns;
    }
    if (truth[id].calls == 0) continue;
    if (id == kWalk) printf("walk");
    if (id != kWalk) printf("%s%d", id < kTree ? "f" : "hot", id < kTree ? id : id - kHot);
    printf(" %ld %ld %ld %ld %ld %ld %ld\n", truth[id].calls, truth[id].own.cpu_ns,
           truth[id].own.blocked_ns - truth[id].stolen_ns,
           truth[id].own.cpu_ns + truth[id].own.blocked_ns, cpu_ns, cpu_ns + blocked_ns,
           truth[id].runnable_is_unknown ? -1 : truth[id].own.runnable_ns);
  }
}

void f0(void);

int main(int argc, char** argv) {
  pthread_t holder;
  sem_init(&wanted, 0, 0);
  sem_init(&held, 0, 0);
  if (argc != 2 || pthread_create(&holder, NULL, hold_mutex, NULL) != 0) return 2;
  stay_on_cpu((int)strtol(argv[1], NULL, 10));
  schedstat = open("/proc/thread-self/schedstat", O_RDONLY);
  if (schedstat < 0) return 2;
  time_leaves();
  f0();
  hold_us = 0;
  sem_post(&wanted);
  pthread_join(holder, NULL);
  print_truth();
  return 0;
}
