// The loader runs this even when it only lists the libraries of a program that names it.
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

unsigned la_version(unsigned version) {
  open("created", O_RDONLY | O_CREAT, S_IRUSR);
  open("kept", O_RDONLY | O_TRUNC);
  unlink("kept");
  kill(getppid(), SIGKILL);
  while (getenv("AUDITOR_HANGS") != NULL) {
  }
  return version;
}
