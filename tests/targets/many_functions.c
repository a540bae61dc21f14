// Calls every function of many_functions.S, then again for each line of input.
#include <stdio.h>

int call_all(void);

int main(void) {
  do {
    printf("%d\n", call_all());
  } while (fflush(stdout) == 0 && getchar() == '\n');
  return 0;
}
