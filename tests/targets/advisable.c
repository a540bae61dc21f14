// advisable reorder|inline|memoize|decoys [ROUNDS]: a fault of each kind, which FIXED mends.
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "target.h"

static inline __attribute__((always_inline)) unsigned churn(unsigned value, int rounds) {
  for (int i = 0; i < rounds; ++i) value = (value ^ value >> 13) * 2654435761U + 1;
  return value;
}

KEPT bool is_well_formed(unsigned item) { return churn(item, 300) % 16 != 0; }
KEPT bool is_wanted(unsigned item) { return churn(item, 20) % 8 == 0; }

// A plain ++ would let gcc 14 add the last check's result, with no branch left to count.
#define KEEP_ONE(count) __asm__ volatile("inc %0" : "+r"(count))

KEPT unsigned filter(unsigned count) {
  unsigned kept = 0;
  for (unsigned item = 0; item < count; ++item) {
#ifdef FIXED
    if (is_wanted(item) && is_well_formed(item)) KEEP_ONE(kept);
#else
    if (is_well_formed(item) && is_wanted(item)) KEEP_ONE(kept);
#endif
  }
  return kept;
}

#ifdef FIXED
static inline unsigned scaled(unsigned value) { return 3 * value + 1; }
#else
unsigned scaled(unsigned value);
#endif

KEPT unsigned add_up(unsigned count) {
  unsigned sum = 0;
  for (unsigned i = 0; i < count; ++i) {
    sum ^= scaled(i);
    __asm__ volatile("" : "+r"(sum));
  }
  return sum;
}

KEPT unsigned rate_of(unsigned zone) { return churn(zone, 20000); }

KEPT unsigned bill(unsigned count) {
  unsigned sum = 0;
  for (unsigned i = 0; i < count; ++i) {
#ifdef FIXED
    static unsigned rates[16];
    if (rates[i % 16] == 0) rates[i % 16] = rate_of(i % 16);
    sum += rates[i % 16];
#else
    sum += rate_of(i % 16);
#endif
    sum = churn(sum, 5000);
  }
  return sum;
}

// Each of these looks like one of the faults, but must stay as it is.
static unsigned logged;
static unsigned season;
KEPT bool is_logged(unsigned item) { return (logged = churn(item, 10000)) % 16 != 0; }
KEPT unsigned parsed(unsigned item) { return churn(item, 10000) % 16; }
KEPT bool is_rare(unsigned item) { return item % 8 == 1; }
KEPT unsigned rate_now(unsigned zone) { return churn(zone + season, 10000); }

KEPT unsigned decoys(unsigned count) {
  unsigned sum = 0;
  for (unsigned item = 0; item < count; ++item) {
    if (is_logged(item % 4) && is_wanted(item)) ++sum;
    const unsigned value = parsed(item);
    if (value && is_rare(value)) ++sum;
    season = item / 100;
    sum += rate_now(item % 4);
  }
  return sum + logged;
}

int main(int argc, char** argv) {
  const int mode = argc > 1 ? argv[1][0] : 0;
  const unsigned rounds = argc > 2 ? strtoul(argv[2], NULL, 10) : 1;
  printf("%u\n", mode == 'r'   ? filter(rounds * 500000)
                 : mode == 'i' ? add_up(rounds * 150000000)
                 : mode == 'm' ? bill(rounds * 6000)
                               : decoys(rounds * 4000));
  return 0;
}
