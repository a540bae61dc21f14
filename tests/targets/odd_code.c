// Calls each function of odd_code.S 100 times and prints what they gave.
#include <signal.h>
#include <stdio.h>

typedef int Function(int rounds, int* memory, long unused, long bytes, long fifth);

Function loops_to_start, starts_with_lock, starts_with_int3, starts_with_avx, starts_with_xchg,
    starts_with_rep, only_jumps, starts_with_endbr, holds_data, holds_data_and_jumps,
    jumps_into_instruction, reads_return_address, is_all_avx;

static void on_trap(int number) { (void)number; }

int main(void) {
  Function* const functions[] = {loops_to_start,
                                 starts_with_lock,
                                 starts_with_int3,
                                 starts_with_avx,
                                 starts_with_xchg,
                                 starts_with_rep,
                                 only_jumps,
                                 starts_with_endbr,
                                 holds_data,
                                 holds_data_and_jumps,
                                 jumps_into_instruction,
                                 reads_return_address,
                                 is_all_avx};
  if (signal(SIGTRAP, on_trap) == SIG_ERR) return 1;
  for (size_t i = 0; i < sizeof(functions) / sizeof(functions[0]); ++i) {
    int memory = 0;
    unsigned sum = 0;
    for (int call = 0; call < 100; ++call) sum += functions[i](10, &memory, 0, sizeof(memory), 7);
    printf("%u\n", sum);
  }
  return 0;
}
