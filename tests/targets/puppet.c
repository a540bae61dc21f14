// Does what its arguments say, then what each line of input says, and prints each order when done.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "target.h"

static char* program;
static char** orders_left;
static void* library;
static int loads_apart;
static volatile sig_atomic_t terminations;

static void* obey_all(void* unused);

KEPT void work(void) { BARRIER(); }

static void* work_times(long count) {
  for (long i = 0; i < count; ++i) work();
  return NULL;
}

static void* work_once(void* unused) { return unused ? unused : work_times(1); }

// Shows if the child was ever stopped, or did not end well.
static void wait_for(pid_t child) {
  int status = -1;
  if (TEMP_FAILURE_RETRY(waitpid(child, &status, WUNTRACED)) != child || status != 0) abort();
}

KEPT pid_t forker(void) {
  const pid_t child = fork();
  BARRIER();
  return child;
}

static void fork_worker(void) {
  const pid_t child = forker();
  if (child == 0) _exit(work_times(10) != NULL);
  wait_for(child);
}

static void fork_and_hand_over(void) {
  const pid_t child = fork();
  if (child == 0) return;
  wait_for(child);
  exit(0);
}

static void vfork_worker(void) {
  char* const arguments[] = {program, "work", "exit", NULL};
  // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork): under test.
  const pid_t child = vfork();
  if (child == 0) {
    work();
    _exit(execv(program, arguments));
  }
  // NOLINTEND(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork)
  wait_for(child);
}

static void spawn_worker(void) {
  char* const arguments[] = {program, "work", "exit", NULL};
  pid_t child = 0;
  posix_spawn(&child, program, NULL, NULL, arguments, environ);
  wait_for(child);
}

static void become_daemon(void) {
  if (fork() != 0 || setsid() < 0 || fork() != 0) _exit(0);
  usleep(100000);
}

static void* exec_self(void* unused) {
  orders_left[-1] = program;
  execv(program, orders_left - 1);
  return unused;
}

static void on_thread(void* (*function)(void*)) {
  pthread_t thread;
  pthread_create(&thread, NULL, function, NULL);
  pthread_join(thread, NULL);
}

static void* outlive_main(void* main_thread) {
  pthread_join(*(pthread_t*)main_thread, NULL);
  puts("leave-main");
  return obey_all(NULL);
}

static void leave_main(void) {
  static pthread_t main_thread;
  main_thread = pthread_self();
  pthread_t heir;
  pthread_create(&heir, NULL, outlive_main, &main_thread);
  pthread_exit(NULL);
}

static void* sleep_for_ever(void* unused) {
  while (pause() != 0) continue;
  return unused;
}

static void* load(const char* path) {
#ifdef __GLIBC__
  if (loads_apart) return dlmopen(LM_ID_NEWLM, path, RTLD_NOW);
#endif
  return dlopen(path, RTLD_NOW);
}

static void call_library(void) {
  int (*function)(int) = (int (*)(int))dlsym(library, "library_function");
  for (int i = 0; i < 7; ++i) function(i);
}

// Stubs cannot be unmapped while there are two threads. The next ones are made on another CPU.
static void unload_beside_a_thread(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, sleep_for_ever, NULL);
  dlclose(library);
  pthread_cancel(thread);
  pthread_join(thread, NULL);
  usleep(20000);
  cpu_set_t others;
  memset(&others, 0xff, sizeof(others));
  CPU_CLR(sched_getcpu(), &others);
  sched_setaffinity(0, sizeof(others), &others);
}

static void ignore(int number) { (void)number; }

static void count_termination(int number) { terminations += number == SIGTERM; }

// Signals keep arriving while the forks are held.
static void fork_in_a_storm(void) {
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
  for (int i = 0; i < 50; ++i) fork_worker();
  setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

static void* wait_for_nothing(void* unused) {
  struct epoll_event event;
  epoll_wait(epoll_create1(0), &event, 1, -1);
  abort();
  return unused;
}

static void fork_a_brood(void) {
  for (int i = 0; i < 40; ++i) {
    if (forker() == 0) _exit(work_times(10) != NULL);
  }
  while (wait(NULL) > 0) continue;
}

static int work_as_clone(void* unused) { return work_times(10) != unused; }

// No signal has a handler, so nothing may interrupt the other thread.
static void fork_beside_a_thread(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, wait_for_nothing, NULL);
  // Not by fork: glibc 2.41 blocks signals there, and a SIGCHLD then interrupts the other thread.
  static _Alignas(16) char stack[1 << 16];
  for (int i = 0; i < 40; ++i) clone(work_as_clone, stack + sizeof(stack), SIGCHLD, NULL);
  while (wait(NULL) > 0) continue;
}

static void trace_own_child(void) {
  const pid_t child = fork();
  if (child == 0) _exit(pause());
  const long refused = ptrace(PTRACE_SEIZE, child, NULL, NULL);
  if (kill(child, SIGKILL) != 0 || wait(NULL) != child || refused) abort();
}

#define ALLOW(call) \
  BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_##call, 0, 1), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)

static void allow_only_input_and_output(void) {
  struct sock_filter filter[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), ALLOW(read), ALLOW(write),
                                 ALLOW(exit_group), BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS)};
  const struct sock_fprog rules = {sizeof(filter) / sizeof(filter[0]), filter};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &rules)) {
    abort();
  }
}

static void obey(const char* order) {
#define IS(word) (strcmp(order, word) == 0)
  if (IS("work")) work_times(100);
  if (IS("fork")) fork_worker();
  if (IS("hand-over")) fork_and_hand_over();
  if (IS("vfork")) vfork_worker();
  if (IS("spawn")) spawn_worker();
  if (IS("daemon")) become_daemon();
  if (IS("storm")) fork_in_a_storm();
  if (IS("brood")) fork_a_brood();
  if (IS("fork-beside-a-thread")) fork_beside_a_thread();
  if (IS("trace-child")) trace_own_child();
  if (IS("exec")) exec_self(NULL);
  if (IS("exec-on-thread")) on_thread(exec_self);
  if (IS("leave-main")) leave_main();
  for (int i = 0; i < 3000 && IS("threads"); ++i) on_thread(work_once);
  for (int i = 0; i < 10000 && IS("map"); ++i)
    munmap(mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
  if (strchr(order, '/') != NULL) library = load(order);
  if (IS("apart")) loads_apart = 1;
  if (IS("unload-beside-a-thread")) unload_beside_a_thread();
  if (IS("call")) call_library();
  if (IS("unload")) dlclose(library);
  if (IS("next") && dlsym(RTLD_NEXT, "getpid") == NULL) abort();
  if (IS("seccomp")) allow_only_input_and_output();
  if (IS("catch-term"))
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = count_termination}, NULL);
  if (IS("terms")) printf("%d ", terminations);
  if (IS("exit")) exit(0);
  puts(order);
}

KEPT ssize_t read_byte(char* byte) {
  const ssize_t count = TEMP_FAILURE_RETRY(read(STDIN_FILENO, byte, 1));
  BARRIER();
  return count;
}

static void* obey_all(void* unused) {
  while (*orders_left != NULL) obey(*orders_left++);
  char line[4096];
  for (char* end = line; end < line + sizeof(line) && read_byte(end) == 1; ++end) {
    if (*end != '\n') continue;
    *end = '\0';
    obey(line);
    end = line - 1;
  }
  exit(0);
  return unused;
}

int main(int argc, char** argv) {
  static char buffer[BUFSIZ];
  if (argc < 1 || setvbuf(stdout, buffer, _IOLBF, sizeof(buffer)) != 0) return 1;
  program = argv[0];
  orders_left = argv + 1;
  obey_all(NULL);
}
