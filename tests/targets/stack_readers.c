// Looks at return addresses, which a uretprobe would have replaced.
#include <execinfo.h>
#include <stdio.h>

#include "target.h"

KEPT void harmless(void) { BARRIER(); }

KEPT long own_return_address(void) {
  return (char*)__builtin_return_address(0) - (char*)own_return_address;
}

KEPT long callers_return_address(void) {
  char* const* frame = __builtin_frame_address(0);
  return ((char* const*)frame[0])[1] - (char*)callers_return_address;
}

KEPT long innocent_caller(void) {
  const long distance = callers_return_address();
  BARRIER();
  return distance;
}

KEPT int stack_depth(void) {
  void* frames[16];
  return backtrace(frames, 16);
}

int main(void) {
  harmless();
  printf("%ld %ld %d\n", own_return_address(), innocent_caller(), stack_depth());
  return 0;
}
