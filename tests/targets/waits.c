// waits KIND: `handle` waits for about 100 ms in one way, and `release` ends that where it can.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "target.h"

enum { kWaitMicroseconds = 100000 };

pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_ready;
static const char* kind;
static int ends[2];
static volatile long sink;

static int is(const char* name) { return strcmp(kind, name) == 0; }

KEPT void release(void) {
  if (is("futex")) {
    sink = pthread_mutex_unlock(&table_lock);
  } else if (is("flock")) {
    sink = flock(ends[1], LOCK_UN);
  } else {
    sink = write(ends[1], "x", 1);
  }
}

KEPT void* holder(void* unused) {
  pthread_setname_np(pthread_self(), "holder");
  if (is("futex")) pthread_mutex_lock(&table_lock);
  if (is("flock")) flock(ends[1], LOCK_EX);
  pthread_barrier_wait(&both_ready);
  usleep(kWaitMicroseconds);
  release();
  return unused;
}

KEPT void spin(void) {
  struct timespec used = {0};
  while (used.tv_sec == 0 && used.tv_nsec < 1000L * kWaitMicroseconds) {
    for (int i = 0; i < 100000; ++i) ++sink;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  }
}

KEPT void nap_briefly(void) { sink = usleep(1); }
KEPT void nap_longer(void) { sink = usleep(200); }

KEPT void block(void) {
  char byte = 0;
  struct epoll_event event = {EPOLLIN};
  if (is("futex")) {
    sink = pthread_mutex_lock(&table_lock);
  } else if (is("flock")) {
    sink = flock(ends[0], LOCK_EX);
  } else if (is("sleep")) {
    sink = usleep(kWaitMicroseconds);
  } else if (is("child")) {
    sink = wait(NULL);
  } else if (is("poll")) {
    sink = poll(&(struct pollfd){ends[0], POLLIN}, 1, -1);
  } else if (is("epoll")) {
    const int epoll = epoll_create1(0);
    epoll_ctl(epoll, EPOLL_CTL_ADD, ends[0], &event);
    sink = epoll_wait(epoll, &event, 1, -1);
  } else {
    sink = read(is("input") ? STDIN_FILENO : ends[0], &byte, 1);
  }
}

KEPT void handle(void) {
  if (is("spin")) {
    spin();
  } else if (is("many")) {
    for (int i = 0; i < 4000; ++i) nap_briefly(), nap_longer();
  } else {
    block();
  }
  ++sink;
}

static void connect_ends(int family, void* address, socklen_t size) {
  const int server = socket(family, SOCK_STREAM, 0);
  ends[0] = socket(family, SOCK_STREAM, 0);
  if (bind(server, address, size) || listen(server, 1) || getsockname(server, address, &size) ||
      connect(ends[0], address, size))
    exit(2);
  ends[1] = accept(server, NULL, NULL);
}

static void make_ends(void) {
  if (is("tcp") || is("epoll")) {
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    connect_ends(AF_INET, &address, sizeof(address));
    printf("127.0.0.1:%d", ntohs(address.sin_port));
  } else if (is("unix")) {
    struct sockaddr_un address = {AF_UNIX, "door"};
    connect_ends(AF_UNIX, &address, sizeof(address));
  } else if (is("flock")) {
    for (int i = 0; i < 2; ++i) ends[i] = open("lock file", O_CREAT | O_RDWR, 0600);
  } else if (pipe(ends)) {
    exit(2);
  }
}

int main(int argc, char** argv) {
  kind = argv[argc - 1];
  const int has_holder = !is("sleep") && !is("child") && !is("spin") && !is("many") && !is("input");
  pthread_t thread;
  make_ends();
  if (is("child") && fork() == 0) _exit(usleep(kWaitMicroseconds));
  if (has_holder) {
    pthread_barrier_init(&both_ready, NULL, 2);
    pthread_create(&thread, NULL, holder, NULL);
    pthread_barrier_wait(&both_ready);
  }
  handle();
  return has_holder ? pthread_join(thread, NULL) : 0;
}
