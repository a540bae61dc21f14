// A patch replaces a few instructions with a jump to a stub. The stub runs those instructions,
// with hooks before some of them, and jumps back. docs/patches.md shows one.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "binary/module.h"
#include "code/allocators.h"

namespace tracer {

// Where a stub counts a call, or looks whether one that is being timed has ended.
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
  uint32_t function = 0;      // Its index in the plan at first, and then its id.
  uint32_t site = 0;          // What BPF is told.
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
    kCall,  // It is a call, which goes to the stub in place of its callee.
    // Only two bytes are free. They jump to `relay`, in spare bytes of another patch nearby.
    kShortJump,
  };

  Form form = Form::kJump;
  bool hosts_relay = false;
  uint64_t address = 0;
  std::string code;  // The instructions that it displaces, and any padding that it takes.
  uint64_t relay = 0;
  std::vector<Hook> hooks;  // Those before one instruction run in this order.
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
