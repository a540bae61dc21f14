// The code that all stubs of a module share, and the data that they work on.
//
// A hook calls a routine only for a call that is being timed, or might be. The routine decides, and
// then passes the *trap*: a nop with a uprobe, at which BPF sees all registers as the hook did.
//
// An entry that is timed leaves a *mark* under the address of its return address. An exit goes to
// the trap only if it finds one there. A *filter* counts the marks by the low 16 bits of that
// address, so that most exits need to read only one word.
#pragma once

#include <cstdint>
#include <string>

#include "patch/patch.h"

namespace tracer {

// Each function of a module has a slot in two arrays, which the process shares with us. The first
// has its period: one call in so many is timed, and 0 switches even the counting off. It is kept
// apart from the second, which threads fight over.
using StubPeriod = uint32_t;
struct StubCell {
  uint64_t passed_over;  // Calls that did not go to the trap.
  int32_t countdown;     // To the next that does.
  uint32_t padding;
};

// Of the filter and the marks. They are private, and one set serves a whole process.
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

// They run at any address.
std::string StubRoutines(const StubData& data);
// These two are offsets in that.
uint64_t OffsetOfRoutine(Hook::Kind kind);
uint64_t OffsetOfTrap();

}  // namespace tracer
