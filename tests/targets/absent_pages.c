// Makes tail calls while the pages that tell where they go, and where they return, are absent. To
// the kernel that is the same as while it moves a page, but here it happens every time.
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "target.h"

enum { kPage = 4096, kStackBytes = 64 * kPage, kRounds = 100 };

typedef void (*Function)(void);

// Shared memory keeps its content, and comes back at the next access.
static void drop_page(void* address) {
  if (madvise((char*)address - (uintptr_t)address % kPage, kPage, MADV_DONTNEED) != 0) abort();
}

static void* map_shared(size_t bytes) {
  return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

KEPT void leaf(void) { BARRIER(); }

KEPT void untraced(void) {
  volatile char distance[3 * kPage];
  distance[0] = 0;
  drop_page((char*)__builtin_frame_address(0) + sizeof(void*));
  leaf();
  distance[0] = distance[0] + 1;
}

KEPT void jumps_to_untraced(void) { untraced(); }

KEPT void jumps_through_table(const Function* table) { table[0](); }

KEPT void* run(void* table) {
  for (int i = 0; i < kRounds; ++i) {
    jumps_to_untraced();
    drop_page(table);
    jumps_through_table(table);
  }
  return NULL;
}

int main(void) {
  Function* table = map_shared(kPage);
  table[0] = leaf;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, map_shared(kStackBytes), kStackBytes);
  pthread_t thread;
  return pthread_create(&thread, &attributes, run, table) || pthread_join(thread, NULL);
}
