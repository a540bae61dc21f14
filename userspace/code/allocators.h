// The functions by which a module hands out memory and takes it back.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "binary/module.h"

namespace tracer {

// What a function does, and so where its arguments are. Most are named after the best known one.
enum class AllocatorRole : uint8_t {
  kMalloc,
  kCalloc,
  kMemalign,
  kPosixMemalign,
  kRealloc,
  kRustRealloc,
  kFree,
  kUsableSize,
  kForwardsNew,  // These two only call one of the above, which they give their family.
  kForwardsDelete,
  kMmap,          // Only where no stack can be unwound from its system call, as in musl.
  kExitHandlers,  // These two are `exit` and `_exit`, at which the heap is looked at.
  kExit,
};

// A block must be released by a function of the family that made it.
enum class AllocatorFamily : uint8_t { kMalloc, kNew, kNewArray, kRust, kUnknown };

struct AllocatorFunction {
  const FunctionSymbol* symbol = nullptr;
  AllocatorRole role = AllocatorRole::kMalloc;
  AllocatorFamily family = AllocatorFamily::kMalloc;
  bool may_throw = false;
  std::optional<uint64_t> nothrow_twin;  // The address of one that returns null instead.

  bool allocates() const { return role < AllocatorRole::kFree; }
  bool releases() const { return role >= AllocatorRole::kRealloc && role <= AllocatorRole::kFree; }
  bool forwards() const {
    return role == AllocatorRole::kForwardsNew || role == AllocatorRole::kForwardsDelete;
  }
  // Otherwise only its entry matters.
  bool is_part_of_allocator() const { return role <= AllocatorRole::kUsableSize; }
};

struct ModuleAllocators {
  std::vector<AllocatorFunction> functions;
  // By link-time address: code that runs only on the allocator's behalf.
  std::vector<AddressRange> inner_code;
  bool is_allocator_library = false;      // All of its code does.
  std::vector<AddressRange> string_code;  // It may read beside the strings that it is given.
};

ModuleAllocators FindAllocators(const Module& module);

}  // namespace tracer
