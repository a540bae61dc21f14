// A leak is a block that no root points to, nor any block that can be reached from one.
#pragma once

#include <functional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "heap/ledger.h"

namespace tracer {

// Calls the second with each word of the range. It may leave out zeros.
using WordScanner = absl::FunctionRef<void(AddressRange, absl::FunctionRef<void(uint64_t word)>)>;

struct Roots {
  std::vector<AddressRange> ranges;
  std::vector<uint64_t> registers;
  std::vector<AddressRange> of_allocator;  // The variables of its module.
};

// Inherited blocks count as reached.
void FindLeaks(const Blocks& blocks, const Roots& roots, WordScanner scan,
               std::map<HeapError, BlockSum>& errors);

}  // namespace tracer
