// Puts a copy of its code in the place of that code, as programs do to have it in huge pages. Like
// the puppet, it does what its arguments say, then each line of input, and prints each order.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/shm.h>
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

KEPT __attribute__((section("moved"))) int knob(void) { return 0x11223344; }

// Its first instruction is also the head of its loop.
KEPT __attribute__((section("moved"))) void** walks(void** link) {
  void** last = NULL;
  do {
    last = link;
    link = *link;
  } while (link != NULL);
  return last;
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

static void* copy_of(const char* start, size_t bytes, int sharing) {
  return memcpy(mmap(NULL, bytes, kData, sharing | MAP_ANONYMOUS, -1, 0), start, bytes);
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

// The page's first bytes come last, and system calls in between.
static void fill_in_pieces(const char* copy, int filler, size_t last_bytes) {
  memset(__start_moved, filler, kPage);
  getppid();
  memcpy(__start_moved + last_bytes, copy + last_bytes, kPage - last_bytes);
  getppid();
  getppid();
  memcpy(__start_moved, copy, last_bytes);
}

// Maps fresh memory over the page in one of several ways, and fills that.
static void refill(const char* way) {
  char* page = __start_moved;
  const int events = epoll_create1(0);
  char* copy = copy_of(page, kPage, MAP_PRIVATE);
  // The byte of a breakpoint, as part of a constant.
  if (strcmp(way, "patch") == 0) *(char*)memmem(copy, kPage, "\x44\x33\x22\x11", 4) = (char)0xcc;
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
  for (int i = 0; i < 1000 && strcmp(way, "dawdle") == 0; ++i) getppid();
  if (strcmp(way, "piecemeal") == 0) {
    fill_in_pieces(copy, 0, 1);
  } else if (strcmp(way, "over-traps") == 0) {
    fill_in_pieces(copy, 0xcc, 16);
  } else if (strcmp(way, "over-nops") == 0) {
    fill_in_pieces(copy, 0x90, 16);
  } else {
    memcpy(page, copy, kPage);
  }
  // With no mprotect, this is the call at which a tracer lets go.
  if (strcmp(way, "writable") == 0) {
    check(epoll_wait(events, &(struct epoll_event){0}, 1, 10) == 0);
  } else {
    check(mprotect(page, kPage, kCode) == 0);
  }
}

// Each move begins just as a tracer lets go of the one before.
static void refill_back_to_back(void) {
  const char* copy = copy_of(__start_moved, kPage, MAP_PRIVATE);
  for (int i = 0; i < 200; ++i) {
    memcpy(mmap(__start_moved, kPage, kData, kFresh | MAP_FIXED, -1, 0), copy, kPage);
    check(mprotect(__start_moved, kPage, kCode) == 0 && moves(i) == i * 3 + 1);
  }
}

static void remap(char* start, size_t bytes, int sharing) {
  void* copy = copy_of(start, bytes, sharing);
  check(mprotect(copy, bytes, kCode) == 0);
  check(mremap(copy, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, start) == start);
}

static void map_file(int file, off_t offset, int sharing) {
  check(mmap(__start_moved, kPage, kCode, sharing | MAP_FIXED, file, offset) == __start_moved);
}

static void map_copy_in_file(int sharing, int seals) {
  const int file = memfd_create("code", MFD_ALLOW_SEALING);
  check(write(file, __start_moved, kPage) == kPage && fcntl(file, F_ADD_SEALS, seals) == 0);
  map_file(file, 0, sharing);
}

static void attach_copy_in_segment(char* start) {
  const size_t bytes = __start_moved + kPage - start;
  const int segment = shmget(IPC_PRIVATE, bytes, 0700);
  memcpy(shmat(segment, NULL, 0), start, bytes);
  shmctl(segment, IPC_RMID, NULL);
  check(shmat(segment, start, SHM_REMAP | SHM_EXEC | SHM_RDONLY) == start);
}

static void refill_in_child(void) {
  if (fork() == 0) {
    refill("refill");
    _exit(0);
  }
  wait(NULL);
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
  if (IS("knob")) printf("%x\n", knob());
  if (IS("walk")) walks((void*[]){(void*[]){(void*[]){NULL}}});
  if (strstr("refill writable unmap syscall inline dawdle piecemeal over-traps over-nops patch",
             order) != NULL)
    refill(order);
  if (IS("back-to-back")) refill_back_to_back();
  if (IS("in-child")) refill_in_child();
  if (IS("discard")) (void)mmap(__start_moved, kPage, PROT_NONE, kFresh | MAP_FIXED, -1, 0);
  if (IS("remap")) remap(__start_moved, kPage, MAP_PRIVATE);
  if (IS("remap-shared")) remap(__start_moved, kPage, MAP_SHARED);
  if (IS("remap-all"))
    remap(__executable_start + kPage, __start_moved - __executable_start, MAP_PRIVATE);
  if (IS("remap-from-headers"))
    remap(__executable_start, __start_moved + kPage - __executable_start, MAP_PRIVATE);
  if (IS("private-file")) map_copy_in_file(MAP_PRIVATE, 0);
  if (IS("shared-file")) map_copy_in_file(MAP_SHARED, 0);
  if (IS("sealed-file")) map_copy_in_file(MAP_SHARED, F_SEAL_WRITE);
  if (IS("segment")) attach_copy_in_segment(__start_moved);
  if (IS("segment-from-headers")) attach_copy_in_segment(__executable_start);
  if (IS("own-file"))
    map_file(open("/proc/self/exe", O_RDONLY), __start_moved - __executable_start, MAP_PRIVATE);
  if (IS("keep-calling")) pthread_create(&thread, NULL, keep_calling, NULL);
  if (IS("hand-over")) hand_over();
#ifndef STATIC
  if (IS("load")) check(dlopen("libm.so.6", RTLD_NOW) != NULL);
#endif
  puts(order);
  fflush(stdout);
}

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) obey(argv[i]);
  for (char line[64]; scanf("%63s", line) == 1;) obey(line);
  return 0;
}
