// Which blocks and mappings are live, and the sums of the sites that made them.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "binary/elf_file.h"
#include "code/allocators.h"
#include "profile/heap.h"

namespace tracer {

// There may be many millions, so it is kept small.
struct Block {
  uint64_t size : 48 = 0;
  uint64_t slack : 16 = 0;  // More bytes, which the program was told that it may use.
  uint64_t born_ns : 60 = 0;
  uint64_t family : 3 = 0;
  uint64_t has_changed : 1 = 0;  // Between two looks for duplicates.
  StackId stack = kEmptyStack;
  float weight = 1;  // How many it stands for. 0 in a child, whose parent made it.

  uint64_t usable() const { return size + slack; }
  bool is_inherited() const { return weight == 0; }
};
static_assert(sizeof(Block) == 24);

// By address. They do not overlap.
using Blocks = absl::btree_map<uint64_t, Block>;

// The entry of `blocks` with a range that contains the address, or their end. A block of no bytes
// contains its own address.
template <typename Map>
auto FindAround(Map& blocks, uint64_t address) {
  auto found = blocks.upper_bound(address);
  if (found == blocks.begin()) return blocks.end();
  --found;
  return address - found->first < std::max<uint64_t>(found->second.usable(), 1) ? found
                                                                                : blocks.end();
}

// That of one process.
struct ProcessHeap {
  Blocks blocks;
  Blocks mappings;
};

// The sums over all processes.
class Ledger {
 public:
  void Allocate(ProcessHeap& heap, uint64_t address, const Block& block);
  // Nothing if there is no such block.
  std::optional<Block> Release(ProcessHeap& heap, uint64_t address, uint64_t now_ns,
                               bool is_temporary);
  // Takes that back.
  void Restore(ProcessHeap& heap, uint64_t address, const Block& block, uint64_t released_ns,
               bool was_temporary);

  void Map(ProcessHeap& heap, uint64_t address, const Block& mapping);
  // Returns whether any of it was known.
  bool Unmap(ProcessHeap& heap, AddressRange range, uint64_t now_ns);

  // What is still live stays in the sums as such, but is no longer part of the heap's size.
  void End(ProcessHeap& heap);
  // For when its releases may have been missed.
  void Forget(ProcessHeap& heap);

  uint64_t live_bytes() const { return static_cast<uint64_t>(std::max(live_bytes_, 0.0)); }
  // That were ever allocated.
  uint64_t all_bytes() const { return static_cast<uint64_t>(all_bytes_); }
  // Once every heap has ended.
  void AddSitesTo(HeapProfile& profile) const;

 private:
  struct Site {
    double allocations = 0;
    double bytes = 0;
    double live_bytes = 0;
    double temporary = 0;
    uint64_t samples = 0;
    double left_bytes = 0;  // These two are of processes that have ended.
    double left_blocks = 0;
    // A new peak costs nothing, since a site notes its share only when it next changes.
    double peak_bytes = 0;
    uint64_t peak_number = 0;
    absl::btree_map<uint8_t, double> sizes;
    absl::btree_map<uint8_t, double> lifetimes_ns;
  };

  void Count(HeapSource source, const Block& block);
  Site& ChangeLiveBytes(HeapSource source, const Block& block, double bytes);
  void CountRelease(const Block& block, uint64_t now_ns, bool is_temporary, double sign);
  void Empty(ProcessHeap& heap, bool are_left);

  absl::flat_hash_map<std::pair<HeapSource, StackId>, Site> sites_;
  double live_bytes_ = 0;
  double all_bytes_ = 0;
  double peak_bytes_ = 0;
  uint64_t peak_number_ = 0;
};

}  // namespace tracer
