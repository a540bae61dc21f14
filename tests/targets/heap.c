// Uses the heap in the way that its argument names. The right figures follow from the code.
#define _GNU_SOURCE
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

// NOLINTBEGIN(clang-analyzer-unix.Malloc): leaks and misuse are the point.

// No compiler may see through a block that has passed this, or end a function in a jump.
#define OPAQUE(pointer) __asm__ volatile("" : "+r"(pointer) : : "memory")
#define APART __attribute__((noinline, noipa))

// A static program can be patched only if the last page of its code has room, which must not be
// left to chance. The code ends with this section.
#ifdef FULL_LAST_PAGE
__asm__(".pushsection .fini, \"ax\"; .balign 4096; .fill 4080, 1, 0x90; .popsection");
#else
__asm__(".pushsection .fini, \"ax\"; .balign 4096; .popsection");
#endif

enum { kMebibyte = 1 << 20 };

static void* volatile kept[4096];

static inline __attribute__((always_inline)) void* opaque(void* pointer) {
  OPAQUE(pointer);
  return pointer;
}

APART static void release(void* block) {
  free(block);
  OPAQUE(block);
}

// Its name ends as that of one of glibc's inner functions.
APART static void* safesysmalloc(size_t size) { return opaque(malloc(size)); }

APART static void load(void) {
  for (int i = 0; i < 50; ++i) kept[i] = opaque(malloc(4096));
}

APART static void churn(int rounds, size_t size) {
  for (int i = 0; i < rounds; ++i) free(opaque(malloc(size)));
  OPAQUE(size);
}

APART static void spike(void) {
  for (int i = 100; i < 110; ++i) kept[i] = opaque(calloc(100, 1000));
  for (int i = 100; i < 110; ++i) release(kept[i]);
  kept[100] = NULL;
}

// 8 blocks of 1,000 bytes in all, and two requests that fail.
APART static void every_function(void) {
  size_t too_much = -4096UL;
  OPAQUE(too_much);
  void* block = opaque(realloc(opaque(NULL), 100));
  block = opaque(realloc(block, 200));
  if (opaque(realloc(block, too_much)) != NULL) abort();
  if (opaque(malloc(too_much)) != NULL) abort();
  release(block);
  release(opaque(aligned_alloc(16, 128)));
  release(opaque(aligned_alloc(64, 192)));
  if (posix_memalign(&block, 128, 80) == 0) release(block);
  release(opaque(reallocarray(opaque(NULL), 10, 10)));
  release(opaque(calloc(10, 10)));
  release(safesysmalloc(100));
}

APART static void map(void) {
  char* memory =
      mmap(NULL, 3L * kMebibyte, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  munmap(memory + kMebibyte, kMebibyte);
  OPAQUE(memory);
}

APART static void large(void) {
  release(opaque(malloc(8L * kMebibyte)));
  OPAQUE(kept[0]);
}

static void figures(void) {
  load();
  churn(1000, 64);
  spike();
  every_function();
}

static void mappings(void) {
  map();
  large();
}

APART static void many_small(void) {
  for (int i = 0; i < 100; ++i) free(opaque(malloc(24)));
}
APART static void few_large(void) {
  free(opaque(malloc(2400)));
  OPAQUE(kept[0]);
}
APART static void by_realloc(void) {
  free(opaque(realloc(opaque(NULL), 2400)));
  OPAQUE(kept[0]);
}
APART static void by_calloc(void) {
  free(opaque(calloc(24, 100)));
  OPAQUE(kept[0]);
}
APART static void hoard(int i) { kept[i] = opaque(malloc(30000)); }

// Four sites with 96 MB each, and 120 MB that stay.
static void* sampled_work(void* keeps) {
  for (int i = 0; i < 40000; ++i) {
    many_small();
    few_large();
    by_realloc();
    by_calloc();
    if (keeps != NULL && i % 10 == 0) hoard(i / 10);
  }
  return NULL;
}

static void sampled(void) { opaque(sampled_work((void*)kept)); }

static void churning(void) { churn(2000000, 512); }

static void* churn_in_thread(void* unused) {
  churn(5000, 48);
  return opaque(unused);
}

static void threads(void) {
  pthread_t all[4];
  for (int i = 0; i < 4; ++i) pthread_create(&all[i], NULL, churn_in_thread, NULL);
  for (int i = 0; i < 4; ++i) pthread_join(all[i], NULL);
}

APART static void lose_blocks(void) {
  for (int i = 0; i < 50; ++i) memset(opaque(malloc(1000)), 0, 1000);
  OPAQUE(kept[0]);
}

static void forks(void) {
  load();
  if (fork() == 0) {
    release(kept[0]);
    churn(10, 32);
    lose_blocks();
    exit(0);
  }
  wait(NULL);
}

APART static void lose_list(void) {
  void* next = NULL;
  for (int i = 0; i < 10; ++i) {
    void** node = opaque(calloc(1, 24));
    *node = next;
    next = opaque(node);
  }
}

static void* hold_on_stack(void* ready) {
  void* volatile block = opaque(malloc(111));
  pthread_barrier_wait(ready);
  while (block != NULL) pause();
  return NULL;
}

// In every place from which a block can be reached.
APART static void keep_blocks(void) {
  static _Thread_local void* volatile of_thread;
  static pthread_barrier_t ready;
  pthread_t holder = 0;
  of_thread = opaque(malloc(112));
  kept[0] = (char*)opaque(malloc(113)) + 50 + (of_thread == NULL);
  void** mapped = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  *mapped = opaque(malloc(114));
  void** parent = kept[1] = opaque(malloc(9));
  parent[malloc_usable_size(parent) / sizeof(void*) - 1] = opaque(malloc(115));
  void** taken = sbrk(4096);
  if (taken != MAP_FAILED) *taken = opaque(malloc(116));
  pthread_barrier_init(&ready, NULL, 2);
  pthread_create(&holder, NULL, hold_on_stack, &ready);
  pthread_barrier_wait(&ready);
}

static void leaks(void) {
  keep_blocks();
  lose_list();
  lose_blocks();
}

#ifdef __GLIBC__
static void exit_well(void) { exit(0); }

// Deep in the stack that it leaves.
static void exit_elsewhere(void) {
  static char stack[1 << 16];
  static ucontext_t there;
  void* volatile blocks[1000] = {malloc(321)};
  getcontext(&there);
  there.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
  makecontext(&there, exit_well, 0);
  setcontext(&there);
  free(blocks[0]);
}
#endif

// All of this is allowed, though it touches memory beside blocks.
static void clean(void) {
  size_t sum = 0;
  for (size_t i = 0; i < 3000; ++i) {
    const size_t size = 2 + i % 90;
    char* text = opaque(malloc(size));
    char* neighbour = opaque(malloc(size));
    memset(text, 'a', size - 1);
    text[size - 1] = 0;
    release(neighbour);
    sum += strlen(opaque(text)) + (strchr(opaque(text), 'b') != NULL);
    if (i % 3 == 0) memset(text, 0, malloc_usable_size(text));
    release(opaque(realloc(text, 2 * size)));
  }
  threads();
  keep_blocks();
  printf("%zu\n", sum);
}

APART static char* make(size_t size) { return opaque(malloc(size)); }
APART static void release_again(void* block) {
  free(block);
  OPAQUE(block);
}
APART static void touch(char* place) { *(volatile char*)place = 1; }
APART static char peek(const char* place) { return *(const volatile char*)place; }

static void double_free(void) {
  char* block = make(40);
  release(block);
  release_again(block);
  OPAQUE(block);
}

static void invalid_free(void) {
  release_again(make(64) + 16);
  OPAQUE(kept[0]);
}

static void overflow(void) {
  for (int i = 0; i < 200; ++i) {
    char* block = make(100);
    churn(3, 16);
    touch(block + 100);
    release(block);
  }
}

// Its last byte is in the word that was watched while the address was free.
static void off_by_one(void) {
  release(make(10));
  for (int i = 0; i < 40; ++i) {
    char* block = make(10);
    touch(block + 10);
    release(block);
  }
}

static void fill_too_much(void) {
  for (int i = 0; i < 40; ++i) {
    char* block = make(10);
    size_t bytes = 11;
    __asm__ volatile("" : "+r"(bytes));
    release(memset(opaque(block), 0, bytes));
  }
}

static void use_after_free(void) {
  for (int i = 0; i < 200; ++i) {
    char* block = make(64);
    release(block);
    peek(block + 44);
    churn(3, 16);
  }
}

APART static char* label(void) { return strncpy(opaque(malloc(200)), "secret-label", 200); }

// `pause_us` stands for a wait for the CPU, while the box is still empty.
APART static void** box(int pause_us) {
  void** made = opaque(calloc(1, 16));
  if (pause_us > 0) usleep(pause_us);
  *made = opaque(label());
  return made;
}

APART static long* counter(void) { return opaque(calloc(1, sizeof(long))); }

// 500 equal labels in as many equal boxes, and counters that are equal only at first.
static void duplicates(void) {
  for (int i = 0; i < 500; ++i) {
    kept[i] = opaque(box(i == 250 ? 600000 : 0));
    kept[500 + i] = opaque(counter());
  }
  churn(1, 8);
  for (long i = 0; i < 500; ++i) *(long*)kept[500 + i] = i + 1;
}

APART static void grow(int megabytes) {
  static int count = 0;
  for (int i = 0; i < 16 * megabytes; ++i)
    kept[count++ % 4096] = memset(opaque(malloc(kMebibyte / 16)), 1, kMebibyte / 16);
}

APART static void do_job_in_child(void) {
  if (fork() == 0) {
    grow(4);
    _exit(0);
  }
  wait(NULL);
}

APART static void* touch_region(char* region) { return opaque(memset(region, 1, 4 * kMebibyte)); }

// Each line is one of the words below, or says how many megabytes to keep and how many blocks to
// make and free.
static void serve(void) {
  char line[64];
  char* region =
      mmap(NULL, 4 * kMebibyte, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  load();
  while (fgets(line, sizeof(line), stdin) != NULL) {
    if (strcmp(line, "job\n") == 0) do_job_in_child();
    if (strcmp(line, "touch\n") == 0) touch_region(region);
    if (strcmp(line, "unmap\n") == 0) munmap(region, 4 * kMebibyte);
    char* rest = NULL;
    const int megabytes = (int)strtol(line, &rest, 10);
    churn((int)strtol(rest, NULL, 10), 512);
    grow(megabytes);
    puts("done");
    fflush(stdout);
  }
}

static void chain(long count) {
  for (; count > 0; --count) {
    void** link = opaque(malloc(sizeof(void*)));
    *link = kept[0];
    kept[0] = link;
  }
}

int main(int count, char** arguments) {
  static const struct {
    const char* name;
    void (*run)(void);
  } kModes[] = {{"figures", figures},
                {"mappings", mappings},
                {"sampled", sampled},
                {"threads", threads},
                {"forks", forks},
                {"churning", churning},
                {"leaks", leaks},
                {"clean", clean},
                {"double-free", double_free},
                {"invalid-free", invalid_free},
                {"overflow", overflow},
                {"use-after-free", use_after_free},
                {"off-by-one", off_by_one},
                {"fill-too-much", fill_too_much},
#ifdef __GLIBC__
                {"exit-elsewhere", exit_elsewhere},
#endif
                {"duplicates", duplicates},
                {"serve", serve}};
  for (int word = 1; word < count; ++word) {
    if (strncmp(arguments[word], "chain=", 6) == 0) chain(strtol(arguments[word] + 6, NULL, 10));
    for (size_t i = 0; i < sizeof(kModes) / sizeof(kModes[0]); ++i) {
      if (strcmp(arguments[word], kModes[i].name) == 0) kModes[i].run();
    }
  }
  return 0;
}
// NOLINTEND(clang-analyzer-unix.Malloc)
