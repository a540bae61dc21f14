// Ends two frames down, by the means that its argument names.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "target.h"

static const char* means;
static int* volatile nowhere;

static int by(const char* name) { return strcmp(means, name) == 0; }

KEPT void inner(void) {
  usleep(20000);
  if (by("exit")) exit(3);
  if (by("abort")) abort();
  if (by("segv")) *nowhere = 1;
  if (by("kill")) kill(getpid(), SIGKILL);
  if (by("exec")) execl("/bin/true", "true", NULL);
  if (by("fork") && fork() == 0) _exit(0);
  if (by("pthread_exit")) pthread_exit(NULL);
  if (by("pthread_cancel")) pthread_cancel(pthread_self());
  if (by("pthread_cancel") || by("signal")) pause();
  if (by("input")) getchar();
  wait(NULL);
  BARRIER();
}

KEPT void* outer(void* unused) {
  inner();
  BARRIER();
  return unused;
}

int main(int argc, char** argv) {
  if (argc != 2) return 1;
  means = argv[1];
  if (by("pthread_exit") || by("pthread_cancel")) {
    pthread_t thread;
    pthread_create(&thread, NULL, outer, NULL);
    pthread_join(thread, NULL);
    usleep(300000);
  } else {
    outer(NULL);
  }
  puts("done");
  return 0;
}
