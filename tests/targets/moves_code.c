// Puts a copy of its code in the place of that code, as programs do to have it in huge pages. Like
// the puppet, it does what its arguments say, then each line of input, and prints each order.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "target.h"

enum { kPage = 4096, kCode = PROT_READ | PROT_EXEC, kData = PROT_READ | PROT_WRITE };
enum { kFresh = MAP_PRIVATE | MAP_ANONYMOUS };

// NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's names.
extern char __executable_start[], __start_moved[];

// It has a page to itself, so that the code which moves it stays in place meanwhile.
KEPT __attribute__((section("moved"), aligned(kPage))) long moves(long value) {
  BARRIER();
  return value * 3 + 1;
}

KEPT void stays(void) { BARRIER(); }

static void check(int succeeded) {
  if (!succeeded) abort();
}

static void* work(void* unused) {
  for (long i = 0; i < 100; ++i) {
    check(moves(i) == i * 3 + 1);
    stays();
  }
  return unused;
}

static void* copy_of(const char* start, size_t bytes) {
  return memcpy(mmap(NULL, bytes, kData, kFresh, -1, 0), start, bytes);
}

static void* map_without_libc(void* start, long protection) {
  register long flags __asm__("r10") = kFresh | MAP_FIXED;
  register long file __asm__("r8") = -1;
  register long offset __asm__("r9") = 0;
  void* result = NULL;
  __asm__ volatile("syscall"
                   : "=a"(result)
                   : "a"((long)SYS_mmap), "D"(start), "S"((long)kPage), "d"(protection), "r"(flags),
                     "r"(file), "r"(offset)
                   : "rcx", "r11", "memory");
  return result;
}

// Maps fresh memory over the page in one of several ways, and fills that.
static void refill(const char* way) {
  char* page = __start_moved;
  const void* copy = copy_of(page, kPage);
  if (strcmp(way, "unmap") == 0) {
    check(munmap(page, kPage) == 0 && mmap(page, kPage, kData, kFresh, -1, 0) == page);
  } else if (strcmp(way, "syscall") == 0) {
    check(syscall(SYS_mmap, page, kPage, kData, kFresh | MAP_FIXED, -1, 0L) == (long)page);
  } else if (strcmp(way, "inline") == 0) {
    check(map_without_libc(page, kData) == page);
  } else {
    check(mmap(page, kPage, kData | PROT_EXEC, kFresh | MAP_FIXED, -1, 0) == page);
  }
  madvise(page, kPage, MADV_HUGEPAGE);
  memcpy(page, copy, kPage);
  if (strcmp(way, "writable") != 0) check(mprotect(page, kPage, kCode) == 0);
}

static void remap(char* start, size_t bytes) {
  void* copy = copy_of(start, bytes);
  check(mprotect(copy, bytes, kCode) == 0);
  check(mremap(copy, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, start) == start);
}

static void map_file(int file, off_t offset, int sharing) {
  check(mmap(__start_moved, kPage, kCode, sharing | MAP_FIXED, file, offset) == __start_moved);
}

static void map_copy_in_file(int sharing) {
  const int file = memfd_create("code", 0);
  check(write(file, __start_moved, kPage) == kPage);
  map_file(file, 0, sharing);
}

static void* keep_calling(void* unused) {
  for (;;) {
    work(unused);
    usleep(100);
  }
}

static void hand_over(void) {
  int status = 0;
  if (fork() != 0) exit(wait(&status) < 0 || status != 0);
}

static void obey(const char* order) {
#define IS(word) (strcmp(order, word) == 0)
  pthread_t thread;
  if (IS("work")) work(NULL);
  if (IS("refill") || IS("writable") || IS("unmap") || IS("syscall") || IS("inline")) refill(order);
  if (IS("remap")) remap(__start_moved, kPage);
  if (IS("remap-all")) remap(__executable_start + kPage, __start_moved - __executable_start);
  if (IS("private-file")) map_copy_in_file(MAP_PRIVATE);
  if (IS("shared-file")) map_copy_in_file(MAP_SHARED);
  if (IS("own-file"))
    map_file(open("/proc/self/exe", O_RDONLY), __start_moved - __executable_start, MAP_PRIVATE);
  if (IS("keep-calling")) pthread_create(&thread, NULL, keep_calling, NULL);
  if (IS("hand-over")) hand_over();
  puts(order);
  fflush(stdout);
}

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) obey(argv[i]);
  for (char line[64]; scanf("%63s", line) == 1;) obey(line);
  return 0;
}
