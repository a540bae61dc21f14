// Patches. A kernel probe traps on every call, even one that only needs counting. A *patch* avoids
// the trap: it replaces a few instructions with a jump to a *stub*, which is generated code in the
// same process. The stub runs the displaced instructions, with *hooks* before some of them, and
// jumps back. A hook counts the call, and enters the kernel only if the call is to be timed.
//
// - The program's control flow enters a patch only at its first byte (patch_chooser.h).
// - A stub preserves the registers, and the flags and red zone where they may be live. It replaces
//   no return address, so exceptions and stack walkers see the usual callers.
// - No jump contains the byte 0xcc, which the kernel could take for a breakpoint (stub_image.cc).
//
// Example: f begins with `push %rbx; mov %rdi,%rbx; sub $16,%rsp`. The push stays in place, where
// other tools put their uprobes. The next two instructions take seven bytes, enough for a jump of
// five. The stub runs the entry hook with a `stack_offset` of 8, then the `mov` and the `sub`, and
// jumps to f+8. stub_routines.h says what hooks do, and docs/patches.md lists the hazards.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "binary/module.h"
#include "code/allocators.h"

namespace tracer {

// A place in a stub that counts a call, or checks whether a timed call has ended.
struct Hook {
  enum class Kind : uint8_t {
    kEntry,
    kReturn,
    kTailJump,   // At a conditional jump, it runs only if that is taken.
    kAfterCall,  // In a caller, for a call that may have left by a jump into untraced code.
  };

  Kind kind = Kind::kEntry;
  bool keeps_flags = true;    // For an entry. The others never change them.
  bool needs_floats = false;  // After a call: its result may be in such a register.
  uint8_t lateness = 0;       // After a call: how many bytes of code have run since the return.
  uint64_t address = 0;       // Of the instruction that it precedes.
  uint32_t stack_offset = 0;  // How far SP is below where it was at the entry, or the return.
  uint32_t function = 0;      // The function's index in the plan at first, and later its id.
  uint32_t site = 0;          // The entry of BPF's site table that the trap reports.
};

// Takes the place of an entry's hook in an allocator function: see heap_stubs.h.
struct HeapHook {
  AllocatorFunction function;
  bool sees_all = false;  // Otherwise it samples by bytes.
  std::string prologue;   // The function's instructions before the patch.
};

struct Patch {
  enum class Form : uint8_t {
    kJump,
    kCall,  // An existing call is redirected to the stub, which jumps on to the callee.
    // Only two bytes are free. They hold a short jump to `relay`: five spare bytes within a nearby
    // patch, which hold the jump to the stub.
    kShortJump,
  };

  Form form = Form::kJump;
  bool hosts_relay = false;
  uint64_t address = 0;
  std::string code;  // The instructions that it displaces, and any padding that it takes.
  uint64_t relay = 0;
  std::vector<Hook> hooks;  // Hooks at the same instruction run in this order.
  std::optional<HeapHook> heap;

  AddressRange range() const { return {address, address + code.size()}; }
};

struct ModulePatches {
  const Module* module = nullptr;
  std::vector<Patch> patches;  // Ordered by address.
};

constexpr uint64_t kJumpBytes = 5;
constexpr uint64_t kShortJumpBytes = 2;

}  // namespace tracer
