// The routines that all stubs of a module share, and the data that they work on.
//
// A stub times only some calls, and must report the exit of exactly those, without keeping a shadow
// stack and without changing the return address. To report an entry or exit, a routine passes the
// *trap*: a nop with a uprobe, at which BPF sees all registers as the hook did.
//
// - A timed entry leaves a *mark* in a hash table, keyed by the address of its return address. An
//   exit passes the trap only if it finds a mark, or if every call of its function is timed.
// - A *filter* counts the marks by the low 16 bits of that address. An exit hook that reads a zero
//   there has no mark, so most exits read one word and call no routine.
//
// Example: f has a period of 101. For 100 calls, its entry hook lowers `countdown` and raises
// `passed_over`, and its exit hook reads a zero in the filter. At the next call the countdown runs
// out. The entry routine resets it, leaves a mark and passes the trap. That call's exit finds the
// mark, removes it and passes the trap again, and BPF has timed the call.
#pragma once

#include <cstdint>
#include <string>

#include "patch/patch.h"

namespace tracer {

// Each function of a module has an index, its *slot*, in two arrays that the process shares with
// the tracer. The first array has its period: one call in so many is timed, and 0 switches even the
// counting off. The second has its counters. The arrays are apart because every call writes the
// counters, and threads contend for those cache lines.
using StubPeriod = uint32_t;
struct StubCell {
  uint64_t passed_over;  // Calls that did not go to the trap.
  int32_t countdown;     // Calls until the next one that goes to the trap.
  uint32_t padding;
};

// The size of the filter and the marks. Each process has one private set for all its modules.
constexpr uint64_t kMarksBytes = 81 << 12;

// A function may keep data this far below the stack pointer.
constexpr int32_t kRedZoneBytes = 128;
// A hook steps over the red zone, and pushes its stack offset, its slot, and then its site together
// with the distance from the trap to its instruction.
constexpr int32_t kHookFrameBytes = kRedZoneBytes + 3 * sizeof(uint64_t);

// Addresses in the process.
struct StubData {
  uint64_t periods = 0;
  uint64_t cells = 0;
  uint64_t marks = 0;
};

// Returns the machine code of the routines, which is position-independent.
std::string StubRoutines(const StubData& data);
// These two are offsets in that code.
uint64_t OffsetOfRoutine(Hook::Kind kind);
uint64_t OffsetOfTrap();

}  // namespace tracer
