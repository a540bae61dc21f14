// The leak search. A block that is live at exit need not be a leak, since programs often keep
// memory to the end. A *leak* is a block that the program can no longer reach. The search marks
// blocks as a conservative garbage collector does, starting from the *roots*: the registers, and
// the memory outside the heap (roots.h).
//
// - The process must be stopped, and `blocks` must hold every live block, not a sample.
// - Any aligned word that points into a block counts as a pointer to it. So a stale word can hide a
//   leak, and a block is reported only if no such word leads to it from a root.
// - A leaked block that another leaked block leads to is *indirect*. In a cycle that no other block
//   leads to, one block stays direct, so that each lost structure has a direct leak.
//
// Example: a global points to A, A points to B, and C and D point only to each other. Marking from
// the roots reaches A and B. C, the first block left, is a direct leak, and D is an indirect one.
#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "heap/ledger.h"

namespace tracer {

// Calls its second argument with each word in the range. It may leave out zeros.
using WordScanner = absl::FunctionRef<void(AddressRange, absl::FunctionRef<void(uint64_t word)>)>;

struct Roots {
  std::vector<AddressRange> ranges;
  std::vector<uint64_t> registers;
  std::vector<AddressRange> of_allocator;  // The variables of the allocator's module.
};

// Adds the leaks to `errors`. Blocks that a child inherited at a fork count as reachable.
void FindLeaks(const Blocks& blocks, const Roots& roots, WordScanner scan,
               std::map<HeapError, BlockSum>& errors);

}  // namespace tracer
