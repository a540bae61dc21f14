// Prints what it inherited: identity, limits, signals, descriptors and arguments.
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

int main(int argc, char** argv) {
  const char* home = getenv("HOME");
  printf("uid %d %d gid %d %d home %s groups", getuid(), geteuid(), getgid(), getegid(),
         home != NULL ? home : "");
  gid_t groups[64];
  for (int i = 0, count = getgroups(64, groups); i < count; ++i) printf(" %d", groups[i]);

  struct rlimit limit;
  getrlimit(RLIMIT_NOFILE, &limit);
  printf("\nlimit %lu\nsignals", limit.rlim_cur);
  sigset_t blocked;
  sigset_t pending;
  sigprocmask(SIG_BLOCK, NULL, &blocked);
  sigpending(&pending);
  for (int number = 1; number < 32; ++number) {
    struct sigaction action;
    sigaction(number, NULL, &action);
    printf(" %d%d%d", sigismember(&blocked, number), sigismember(&pending, number),
           action.sa_handler == SIG_IGN);
  }
  printf("\ndescriptors");
  for (int fd = 0; fd < 256; ++fd) {
    if (fcntl(fd, F_GETFD) >= 0) printf(" %d", fd);
  }
  for (int i = 1; i < argc; ++i) printf("\n<%s>", argv[i]);
  return 0;
}
