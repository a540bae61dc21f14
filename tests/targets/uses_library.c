#include <stdio.h>
#include <stdlib.h>

#include "target.h"

int library_function(int amount);

KEPT int forward(int amount) { return library_function(amount); }

int main(void) {
  int total = 0;
  for (int i = 0; i < 7; ++i) total = forward(i);
  for (int i = 0; i < 4; ++i) total += getenv("NOT_SET_AT_ALL") != NULL;
  printf("%d\n", total);
  return 0;
}
