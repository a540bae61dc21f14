// Calls `twice` 3 times by name and 4 times through a pointer.
static volatile int total;

__attribute__((noinline)) void twice(void) { total *= 2; }
__attribute__((noinline)) void thrice(void) { total *= 3; }

void (*volatile pointers[])(void) = {twice, thrice};

int main(void) {
  for (int i = 0; i < 3; ++i) twice();
  for (int i = 0; i < 4; ++i) pointers[0]();
  return total;
}
