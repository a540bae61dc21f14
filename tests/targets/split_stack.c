// Calls on a split stack, in the segment of their caller and in new ones above and below it.
#include <pthread.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "target.h"

// More than any segment has to spare, and than the gap that the tracer allows between frames.
enum { HUGE_BYTES = 32 << 20 };

static volatile int total;
static volatile uintptr_t latest_frame;

KEPT void leaf(void) { total += 1; }

KEPT void naps(int microseconds) { usleep(microseconds); }

KEPT void huge(void) {
  volatile char space[HUGE_BYTES];
  space[HUGE_BYTES - 1] = 1;
  total += space[HUGE_BYTES - 1];
  latest_frame = (uintptr_t)space;
  leaf();
  naps(2000);
  BARRIER();  // NOLINT(clang-analyzer-core.StackAddressEscape): only its value is compared.
}

KEPT void jumps_to_huge(void) { huge(); }

// The linker gives it a large segment, since it calls code that does not check the stack.
KEPT int descends(int depth) {
  volatile char space[100000];
  space[0] = 1;
  if (depth == 0) return getpid() > 0;
  const int below = descends(depth - 1);
  leaf();
  return below + space[0];
}

// gcc gives it a second beginning, for a new segment. clang cannot split its stack.
#ifdef __clang__
__attribute__((no_split_stack))
#endif
KEPT void
sums(int count, ...) {
#ifndef __clang__
  volatile char space[HUGE_BYTES];
  space[0] = 0;
  total += space[0];
#endif
  va_list arguments;
  va_start(arguments, count);
  while (count-- > 0) total += va_arg(arguments, int);
  va_end(arguments);
}

// Returns whether its first new segment was above the one that it began in.
KEPT void* works(void* unused) {
  jumps_to_huge();
  const uintptr_t moved_up = latest_frame > (uintptr_t)&unused;
  for (int i = 0; i < 10; ++i) sums(7, 1, 2, 3, 4, 5, 6, i);
  total += descends(40);
  return (void*)moved_up;  // NOLINT(performance-no-int-to-ptr)
}

int main(void) {
  works(NULL);
  // Segments are mapped at high addresses, so this thread's are all above its first stack.
  void* low = mmap((void*)0x10000000, HUGE_BYTES, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, low, HUGE_BYTES);
  pthread_t thread;
  void* moved_up = NULL;
  pthread_create(&thread, &attributes, works, NULL);
  pthread_join(thread, &moved_up);
  printf("%d %s\n", total, moved_up ? "moved up" : "moved down");
  return 0;
}
