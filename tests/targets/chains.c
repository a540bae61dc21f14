// Only decoded, never run. The name of each function says whether it holds a chain of two checks,
// and then which results of them decide it.
#include <stdbool.h>

#include "target.h"

volatile unsigned input;
unsigned rejected;
unsigned unwanted;
unsigned kept;

KEPT bool first(unsigned item) { return item > input; }
KEPT bool second(unsigned item) { return item < input; }
KEPT int number(unsigned item) { return (int)(item - input); }

#define COUNTS(name, statement)                     \
  KEPT unsigned name(unsigned count) {              \
    unsigned sum = 0;                               \
    unsigned other = 0;                             \
    for (unsigned item = 0; item < count; ++item) { \
      statement;                                    \
    }                                               \
    return sum * 7 + other;                         \
  }

COUNTS(counts_false_false, if (first(item) && second(item))++ sum)
COUNTS(counts_false_true, if (first(item) && !second(item))++ sum)
COUNTS(counts_true_false, if (!first(item) && second(item + 1))++ sum)
COUNTS(counts_unless_one_false_true, if (first(item) && number(item) != 1)++ sum)
COUNTS(counts_between_none, if (first(item) && (++other, second(item)))++ sum)

KEPT bool returns_false_false(unsigned item) { return first(item) && second(item); }
KEPT bool returns_true_true(unsigned item) { return first(item) || second(item); }
KEPT bool returns_false_true(unsigned item) { return first(item) && !second(item); }

KEPT void tallies_none(unsigned item) {
  if (!first(item)) {
    ++rejected;
  } else if (!second(item)) {
    ++unwanted;
  } else {
    kept = number(item);
  }
}

KEPT const char* explains_none(unsigned item) {
  if (!first(item)) return "malformed";
  if (!second(item)) return "unwanted";
  kept = number(item);
  return "kept";
}

KEPT bool tallies_and_returns_none(unsigned item) {
  if (first(item)) return second(item);
  ++rejected;
  return false;
}

int main(void) { return 0; }
