// Ways for a function's code to reach `hot`, which gets throttled, or code that cannot be known.
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "target.h"

int library_function(int amount);

static volatile int total;
static int numbers[2];

#define CALLER(name, call) \
  KEPT void name(void) {   \
    call;                  \
    BARRIER();             \
  }

KEPT void hot(void) { total += 1; }
KEPT void cool(void) { total -= 1; }
static void (*volatile pointer)(void) = cool;
KEPT int compare(const void* a, const void* b) { return *(const int*)a - *(const int*)b; }

CALLER(untraced_near, hot())
CALLER(untraced_far, untraced_near())
CALLER(untraced_pointer, pointer())
CALLER(untraced_cool, cool())

CALLER(late, hot())
KEPT void jumps_to_hot(void) { hot(); }
CALLER(through_untraced, untraced_far())
CALLER(through_traced, late())
CALLER(into_library, library_function(1))
CALLER(calls_cool, untraced_cool())
CALLER(sleeps, usleep(1))
CALLER(by_pointer, pointer())
KEPT void jumps_by_pointer(void) { pointer(); }
CALLER(by_hidden_pointer, untraced_pointer())
CALLER(sorts, qsort(numbers, 2, sizeof(int), compare))

// Makes one function hot: "hot", one of "libc", or one that the library with that path calls.
int main(int count, char** arguments) {
  if (count > 1 && strcmp(arguments[1], "hot") == 0) {
    for (int i = 0; i < 3000000; ++i) hot();
  } else if (count > 1 && strcmp(arguments[1], "libc") == 0) {
    for (int i = 0; i < 1000000; ++i) getppid();
  } else if (count > 1 && arguments[1][0] == '/') {
    void (*run)(void) = (void (*)(void))dlsym(dlopen(arguments[1], RTLD_NOW), "plugin_run");
    run();
  }
  return 0;
}
