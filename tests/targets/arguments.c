// Calls with known arguments and results, and one slow request among quick ones.
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#include "target.h"

enum Colour { kRed = -1, kGreen = 7 };
struct Large {
  long words[4];
};

static volatile long sink;

KEPT long numbers(signed char small, unsigned short medium, int negative, unsigned long large,
                  bool flag, enum Colour colour) {
  sink = small + medium + (long)large + flag + colour;
  return negative * 2L;
}

KEPT const char* texts(const char* word, double skipped, const char* missing, const int* pointer,
                       const char* long_text) {
  sink = (long)skipped + (long)missing + (long)pointer + (long)long_text;
  return word + 1;
}

KEPT struct Large shifted(struct Large in_memory, int after) {
  in_memory.words[0] += after;
  return in_memory;
}

KEPT void wait_for_disk(void) {
  usleep(100000);
  BARRIER();
}

KEPT void look_up(void) { BARRIER(); }

KEPT int handle(int request, const char* path) {
  look_up();
  look_up();
  if (request == 13) wait_for_disk();
  return path[1] == 'a' ? 200 : 404;
}

KEPT void serve(void) {
  char paths[2][4] = {"/a", "/b"};
  for (int request = 0; request < 40; ++request) sink = handle(request, paths[request % 4 == 1]);
}

int main(void) {
  char word[] = "<\"\033[2J\xff";
  char long_text[200] = {0};
  memset(long_text, 'x', sizeof(long_text) - 1);
  sink = numbers(-3, 65535, -70000, 1UL << 63, true, kRed);
  sink = (long)texts(word, 1.5, NULL, (const int*)0x1234, long_text);
  sink = shifted((struct Large){{1, 2, 3, 4}}, 99).words[0];
  serve();
  return 0;
}
