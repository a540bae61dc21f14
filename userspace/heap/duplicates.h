// Object equality profiling, after Marinov and O'Callahan: which blocks could be shared.
//
// Two blocks are equal if they have one stack and size, and each pair of their words is equal or
// points to the same place in equal blocks. Only hashes of their contents outlast a look.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "heap/ledger.h"

namespace tracer {

// Fewer bytes where the range cannot be read. They last until the next call.
using MemoryReader = absl::FunctionRef<absl::string_view(AddressRange)>;

// For one process.
class DuplicateFinder {
 public:
  // Marks the blocks that have changed since the last look, and leaves them out for good.
  void Look(Blocks& blocks, uint64_t born_before_ns, MemoryReader read);
  // For each stack and size, the look at which most could be saved.
  void Finish(HeapProfile& profile);

 private:
  struct SeenBlock {
    uint64_t address = 0;
    uint64_t born_ns = 0;
    uint64_t size = 0;
    uint64_t content = 0;  // A hash of its bytes.
    uint64_t kind = 0;     // The same in equal blocks.
    StackId stack = kEmptyStack;
    bool counts = true;
  };

  static DuplicateCount Count(absl::Span<const SeenBlock> by_kind);
  void NoteChanges(Blocks& blocks, std::vector<SeenBlock>& now);
  void KeepBest(std::vector<SeenBlock> seen);

  std::vector<SeenBlock> latest_;  // By address.
  // By stack and size, and then by kind.
  std::map<std::pair<StackId, uint64_t>, std::vector<SeenBlock>> best_;
};

}  // namespace tracer
