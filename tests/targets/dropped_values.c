// Arguments and results that an optimiser can do without, once it knows all the callers.
#define NOT_INLINED __attribute__((noinline))

volatile long sink;
volatile long input = 5;

NOT_INLINED long skips_first(long unused, long second, long third) {
  (void)unused;
  sink = second;
  return second * third;
}

NOT_INLINED long result_ignored(long value) {
  sink = input + 1;
  sink = value;
  return value * 3;
}

NOT_INLINED long result_constant(long value) {
  sink = input + value;
  return 42;
}

int main(void) {
  sink = skips_first(input, input + 1, input + 2);
  result_ignored(input);
  sink = result_constant(input);
  return 0;
}
