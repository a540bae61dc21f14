// Loads the libraries that its arguments name, with reserved memory between them, and commits that
// memory as allocators do. Prints whether it was made to wait for most of those calls.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum { kMostLibraries = 64, kRounds = 10, kFresh = MAP_PRIVATE | MAP_ANONYMOUS };

static long count_waits(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_nvcsw;
}

int main(int argc, char** argv) {
  void* reserved[kMostLibraries];
  if (argc > kMostLibraries) return 1;
  for (int i = 1; i < argc; ++i) {
    reserved[i] = mmap(NULL, 1 << 20, PROT_NONE, kFresh, -1, 0);
    if (dlopen(argv[i], RTLD_NOW) == NULL) return 1;
  }
  const long before = count_waits();
  for (int round = 0; round < kRounds; ++round) {
    for (int i = 1; i < argc; ++i) {
      if (mmap(reserved[i], 1, PROT_READ, kFresh | MAP_FIXED, -1, 0) == MAP_FAILED) return 1;
    }
  }
  puts(count_waits() - before < argc ? "ran on" : "was held");
  return 0;
}
