// The stubs of allocator functions.
//
// Such a stub first undoes the few instructions that ran before its patch, so that all is as it was
// at the function's entry. Most calls then only take their size from a countdown, or look their
// block up in a filter, and go on. For the rest it calls the function itself, with a trap before or
// after.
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

// While a stub calls its function, this word lies on the stack just above the return address.
constexpr uint64_t kInAllocatorMark = 0x7472'6163'6572'4850;

// All stubs share this function's StubPeriod, which is the mean of bytes between two samples.
constexpr uint32_t kHeapPeriod = 0;

// Fails, with the reason, if the function's start has no room for a patch.
absl::StatusOr<std::vector<Patch>> PatchAllocator(const Module& module, const Entrances& entrances,
                                                  const AllocatorFunction& function, bool sees_all);

struct HeapRoutine {
  std::string code;    // It runs at any address, and goes on into the function's own instructions.
  uint64_t entry = 0;  // These three are offsets in that.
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
