// Runs itself again in each way that a C library offers. Every child calls work 10 times.
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "target.h"

extern char** environ;

KEPT void work(void) { BARRIER(); }

int main(int argc, char** argv) {
  if (argc > 1) {
    for (int i = 0; i < 10; ++i) work();
    return 0;
  }
  char* child[] = {argv[0], "child", NULL};
  pid_t pid = 0;
  for (int i = 0; i < 3; ++i) {
    if (posix_spawn(&pid, child[0], NULL, NULL, child, environ) != 0) return 1;
    wait(NULL);
  }
  // NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork): under test.
  if (vfork() == 0) _exit(execv(child[0], child));
  wait(NULL);
  if (fork() == 0) _exit(execv(child[0], child));
  wait(NULL);
  char command[4096];
  snprintf(command, sizeof(command), "%s child", argv[0]);
  return pclose(popen(command, "r"));
}
