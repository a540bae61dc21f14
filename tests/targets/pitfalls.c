// Code whose figures are easy to get wrong. The argument chooses which.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "known_times.h"

#define IS(name) (strcmp(argv[1], name) == 0)

KEPT void busy(long us) { spin_us(us); }

KEPT void nap(long us) { sleep_us(us); }

static volatile int is_over;

KEPT void* idle_loop(void* unused) {
  while (!is_over) sleep_us(20000);
  return unused;
}

KEPT void work_beside_idle_threads(void) {
  pthread_t threads[3];
  for (int i = 0; i < 3; ++i) pthread_create(&threads[i], NULL, idle_loop, NULL);
  busy(200000);
  nap(40000);
  is_over = 1;
  for (int i = 0; i < 3; ++i) pthread_join(threads[i], NULL);
}

KEPT void* work_briefly(void* unused) {
  busy(10000);
  return unused;
}

KEPT void wait_beside_little_work(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, work_briefly, NULL);
  nap(500000);
  pthread_join(thread, NULL);
}

KEPT void odd(int left);

KEPT void even(int left) {
  spin_us(2000);
  if (left > 0) odd(left - 1);
  BARRIER();
}

KEPT void odd(int left) {
  sleep_us(2000);
  if (left > 0) even(left - 1);
  BARRIER();
}

KEPT struct node* walk(struct node* node) { return last_of(node); }

KEPT void walk_list(void) {
  static struct node nodes[10000];
  for (int i = 0; i + 1 < 10000; ++i) nodes[i].next = &nodes[i + 1];
  if (walk(nodes) != &nodes[9999]) abort();
}

static const char* cursor;

KEPT char peek(void) { return *cursor; }

KEPT char take(void) { return *cursor++; }

KEPT long parse_sum(void);

KEPT long parse_term(void) {
  if (peek() != '(') return take() - '0';
  take();
  const long value = parse_sum();
  take();
  return value;
}

KEPT long parse_sum(void) {
  long value = parse_term();
  while (peek() == '+' && take()) value += parse_term();
  return value;
}

KEPT void parse_often(void) {
  for (int i = 0; i < 3000; ++i) {
    cursor = "1+(2+(3+4)+(5+(6+7)))+8";
    if (parse_sum() != 36) abort();
  }
}

KEPT void hot(long sleep) {
  spin_ticks(300);
  if (sleep > 0) sleep_us(sleep);
}

KEPT void early(void) {
  for (int i = 0; i < 3000000; ++i) {
    hot(0);
    spin_ticks(100);
  }
}

KEPT void late(void) {
  hot(200000);
  BARRIER();
}

static void (*volatile pointer_to_hot)(long) = hot;

KEPT void late_by_pointer(void) {
  pointer_to_hot(100000);
  BARRIER();
}

KEPT void rarely_slow(int index) {
  if (index % 40 == 37) sleep_us(50000);
}

KEPT void empty(void) { BARRIER(); }

KEPT void outer(void) {
  for (int i = 0; i < 1000; ++i) empty();
  nap(10000);
  BARRIER();
}

KEPT void fork_and_wait(void) {
  if (fork() == 0) _exit(0);
  wait(NULL);
  BARRIER();
}

KEPT int compare(const void* a, const void* b) {
  return strcmp(*(const char* const*)a, *(const char* const*)b);
}

KEPT void sort_then_sleep(void) {
  const char* words[] = {"pear", "apple", "fig"};
  qsort((void*)words, 3, sizeof(words[0]), compare);
  usleep(100000);
  BARRIER();
}

KEPT void run_shared_code(void) {
  static const unsigned char kCountDown[] = {0xff, 0xcf, 0x75, 0xfc, 0xc3};
  const int memory = memfd_create("jit", 0);
  if (write(memory, kCountDown, sizeof(kCountDown)) < 0) abort();
  void* code = mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_SHARED, memory, 0);
  char path[64];
  snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
  FILE* map = fopen(path, "w");
  if (map == NULL || fprintf(map, "%p 5 in shared memory\n", code) < 0 || fclose(map) != 0) abort();
  const long end_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) + 200000000;
  while (now_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns) ((void (*)(int))code)(1000000);
}

KEPT void clear_memory(void) {
  static char memory[1 << 20];
  const long end_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) + 200000000;
  while (now_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns) explicit_bzero(memory, sizeof(memory));
}

KEPT void a_function_whose_name_has_39_characters(void) { spin_us(20000); }

// Each line of input makes it, or a child that it forks, work for 200 ms.
KEPT void obey(void) {
  for (char line[16]; fgets(line, sizeof(line), stdin) != NULL;) {
    const int forks = strcmp(line, "fork\n") == 0;
    if (forks && fork() != 0) {
      wait(NULL);
      return;
    }
    if (!forks) busy(200000);
    if (puts("done") < 0 || fflush(stdout) != 0) abort();
  }
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  if (IS("busy")) busy(200000);
  if (IS("idle")) work_beside_idle_threads();
  if (IS("wait")) wait_beside_little_work();
  if (IS("mutual")) even(20);
  if (IS("walk")) walk_list();
  if (IS("parse")) parse_often();
  if (IS("late")) early(), late(), late_by_pointer();
  for (int i = 0; IS("rarely-slow") && i < 120; ++i) rarely_slow(i);
  for (int i = 0; IS("outer") && i < 5; ++i) outer();
  if (IS("fork")) fork_and_wait();
  if (IS("sort")) sort_then_sleep();
  if (IS("shared-jit")) run_shared_code();
  if (IS("libc")) clear_memory();
  if (IS("mixed")) a_function_whose_name_has_39_characters(), busy(80000), outer(), walk_list();
  if (IS("forever")) nap(3000000);
  if (IS("obey")) obey();
  return 0;
}
