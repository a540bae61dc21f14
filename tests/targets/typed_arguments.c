// Functions with arguments of each type that --arg knows, in registers and on the stack.
#include <string.h>

#include "target.h"

static volatile double sink;
static volatile int opaque = 1;

KEPT long integers(int small, long large, unsigned bits, const void* pointer) {
  sink = small + bits + (pointer != NULL);
  return -large * opaque;
}

KEPT double scale(int times, double factor, float half, double offset) {
  sink = half;
  return times * factor * opaque + offset;
}

KEPT long eight(long a, long b, long c, long d, long e, long f, long g, const char* h) {
  return a + b + c + d + e + f + g + (h != NULL) + opaque;
}

KEPT int text(const char* string) { return (string != NULL) + opaque; }

// On pages that nothing reads before the tracer does.
static const char kUntouched[1 << 20] = {[(1 << 19) - 2] = 'c', 'o', 'l', 'd'};

int main(void) {
  static char letters[2000];
  memset(letters, 'x', sizeof(letters) - 1);
  const char* end = letters + sizeof(letters) - 1;
  sink = (double)integers(-5 * opaque, 5000000000L * opaque, 4000000000U * opaque, (void*)0xbeef);
  sink = scale(3 * opaque, 1.5 * opaque, 0.5F * (float)opaque, -0.25 * opaque);
  sink = (double)eight(1, 2, 3, 4, 5, 6, -7L * opaque, "eighth");
  sink = text(end - 1024) + text(end - 1025) + text(kUntouched + (1 << 19) - 2) + text(NULL);
  return 0;
}
