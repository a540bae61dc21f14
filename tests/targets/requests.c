// A small server with USDT probes. Each line of its input is a request: "slow" and "jump" sleep,
// "fail" never ends its span, "flag" prints a semaphore, "many" is a storm of probes, and "hang"
// never returns.
#define _SDT_HAS_SEMAPHORES 1  // NOLINT(bugprone-reserved-identifier)
#include <stdio.h>
#include <string.h>
#include <sys/sdt.h>
#include <unistd.h>

#include "target.h"

#define SEMAPHORE(name) \
  __attribute__((section(".probes"), used)) volatile unsigned short shop_##name##_semaphore

SEMAPHORE(request__start);
SEMAPHORE(request__done);
SEMAPHORE(operands);
SEMAPHORE(tick);

int served;
static volatile long table[4] = {10, 11, -12, 13};

KEPT void fetch(void) { served += usleep(100000); }

KEPT void jump_to_fetch(void) { fetch(); }
static void (*volatile through_pointer)(void) = jump_to_fetch;

KEPT void begin_request(const char* line) {
  if (shop_request__start_semaphore) STAP_PROBE2(shop, request__start, line, served);
  ++served;
}

KEPT void serve(const char* line) {
  const volatile signed char small = -3;
  const double price = 0.5 * served;
  STAP_PROBE5(shop, operands, 7, small, table[served % 4], served, price);
  if (strcmp(line, "slow") == 0) fetch();
  if (strcmp(line, "jump") == 0) through_pointer();
  if (strcmp(line, "flag") == 0) printf("%d ", shop_request__start_semaphore);
  while (strcmp(line, "hang") == 0) pause();
  for (int i = 0; strcmp(line, "many") == 0 && i < 3000000; ++i) STAP_PROBE1(shop, tick, i);
  if (strcmp(line, "fail") != 0) STAP_PROBE1(shop, request__done, 200);
}

int main(void) {
  puts("ready");
  fflush(stdout);
  for (char line[100]; fgets(line, sizeof(line), stdin);) {
    line[strcspn(line, "\n")] = '\0';
    begin_request(line);
    serve(line);
    printf("done %d\n", served);
    fflush(stdout);
  }
  return 0;
}
