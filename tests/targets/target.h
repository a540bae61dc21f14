// Shared by the programs that tests trace.
#pragma once

// A function that keeps its own code and its name at any optimisation level.
#ifdef __clang__
#define KEPT __attribute__((noinline, used))
#else
#define KEPT __attribute__((noipa, used))
#endif

// After a call, keeps it from becoming a tail call. Alone, keeps a function from being pure.
#define BARRIER() __asm__ volatile("" ::: "memory")
