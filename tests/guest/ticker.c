// A service to trace: calls tick() every 50 ms, as many times as its argument says or for ever.
#include <stdlib.h>
#include <unistd.h>

__attribute__((noinline)) void tick(void) { usleep(50000); }

int main(int argc, char** argv) {
  for (int left = argc > 1 ? atoi(argv[1]) : -1; left != 0; --left) tick();
  return 0;
}
