// growth N|FILE [all|inlined|pairs|sorts|fine|careless]: functions whose cost grows in known ways.
#include <stdlib.h>
#include <sys/stat.h>

#include "target.h"

static inline __attribute__((always_inline)) void spin(long rounds) {
  for (long i = 0; i < rounds; ++i)
    __asm__ volatile("imul %%eax, %%eax; imul %%eax, %%eax" ::: "eax");
}

KEPT void constant(void) { spin(2000000); }
KEPT void linear(void) { spin(200000); }
KEPT void linearithmic(void) { spin(50000); }
KEPT void quadratic(void) { spin(4000); }
KEPT void cubic(void) { spin(40); }

static inline __attribute__((always_inline)) void scan_all(long n) {
  for (long i = 0; i < n * n * 4000; ++i)
    __asm__ volatile("imul %%eax, %%eax; imul %%eax, %%eax" ::: "eax");
}

KEPT void hides_a_scan(long n) { scan_all(n); }

KEPT void sort_items(const char* title, long count) {
  (void)title;
  spin(count * count * 1000);
}

KEPT void compares_pairs(long n) {
  for (long i = 0; i < n; ++i) {
    for (long j = 0; j < i; ++j) {
      __asm__ volatile(".rept 4000; imul %%eax, %%eax; .endr" ::: "eax");
    }
  }
}

KEPT void look_up(void) { spin(20000); }

int main(int argc, char** argv) {
  struct stat file;
  const long n = argc < 2                    ? 0
                 : stat(argv[1], &file) == 0 ? file.st_size
                                             : strtol(argv[1], NULL, 10);
  const int mode = argc > 2 ? argv[2][0] : 'a';
  if (mode == 'p') compares_pairs(n);
  if (mode == 'i') hides_a_scan(n);
  for (long count = 1; count <= n && mode == 's'; ++count) sort_items("items", count);
  for (long i = 0; (mode == 'f' && i < n) || (mode == 'c' && i < n * n / 4); ++i) look_up();
  if (mode != 'a') return 0;
  constant();
  for (long i = 0; i < n; ++i) {
    linear();
    for (long half = n; half > 1; half /= 2) linearithmic();
    for (long j = 0; j < n; ++j) {
      quadratic();
      for (long k = 0; k < n; ++k) cubic();
    }
  }
  return 0;
}
