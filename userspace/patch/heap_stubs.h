// The stubs of allocator functions.
//
// A program may allocate millions of blocks a second, so the choice of which to sample must be made
// without a trap. A sample also needs the call's result, and a uretprobe would replace the return
// address to get it. So for a sample, the stub calls the function itself and then passes a trap.
//
// - A patch may lie a few instructions into its function. The stub first undoes those instructions,
//   so that the arguments and the stack are as they were at the entry, and redoes them afterwards.
// - An allocation is reported after it is made, and a release before, so that the events for one
//   address arrive in order.
// - Each sampled block is counted in a filter, so its release is never passed over.
// - No exception may pass the stub's frame, which has no unwind table. For a `new` that may throw,
//   the stub calls the nothrow form, and goes on into the throwing form only if that fails.
//
// Example: the countdown stands at 1,000 bytes. Two calls of malloc(400) lower it to 200 and go
// straight on. The third exhausts it, so the stub draws a new countdown, calls malloc, notes the
// block and passes the trap. `free` later passes its trap for the third block alone. With
// `sees_all` there is no countdown, and each of the program's calls passes a trap.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "patch/entrances.h"
#include "patch/patch.h"

namespace tracer {

// Private to a process: the countdowns, and the addresses of its sampled blocks.
constexpr uint64_t kHeapStubMemoryBytes = (1 + 4 + 256) << 12;

// While a stub calls its function, this word lies on the stack just above the return address. It
// tells the stub of any function that this one jumps to, and userspace in a copy of the stack, that
// a call of the allocator is already in progress.
constexpr uint64_t kInAllocatorMark = 0x7472'6163'6572'4850;

// All heap stubs use the StubPeriod of this function id. It holds the mean number of bytes between
// two samples.
constexpr uint32_t kHeapPeriod = 0;

// Fails, with the reason, if the function's start has no room for a patch.
absl::StatusOr<std::vector<Patch>> PatchAllocator(const Module& module, const Entrances& entrances,
                                                  const AllocatorFunction& function, bool sees_all);

struct HeapRoutine {
  std::string code;    // It runs at any address, and goes on into the function's own instructions.
  uint64_t entry = 0;  // These three are offsets in `code`.
  std::optional<uint64_t> trap_before;
  std::optional<uint64_t> trap_after;
};

// Addresses in the process.
struct HeapRoutineData {
  uint64_t memory = 0;
  uint64_t period = 0;
  uint64_t nothrow_twin = 0;  // Called in place of a function that may throw, unless it is 0.
};

HeapRoutine MakeHeapRoutine(const Patch& patch, const HeapRoutineData& data);

}  // namespace tracer
