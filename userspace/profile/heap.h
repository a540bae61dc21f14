// What `tracer heap` measured. Its stacks are in the table of the clock's samples.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "profile/stacks.h"

namespace tracer {

// How memory was seen to be taken. Page faults show the same memory as the other two, once it is
// used, so their figures are never added to those.
enum class HeapSource : uint8_t { kAllocator, kMapping, kPageFaults };

// How many values need each number of bits: 5 stands for 16 to 31.
using BitCounts = std::map<uint32_t, uint64_t>;

struct HeapTally {
  uint64_t allocations = 0;
  uint64_t bytes = 0;
  uint64_t peak_bytes = 0;  // When the whole heap was largest.
  uint64_t live_bytes = 0;  // These two are at the end of their process, or of the recording.
  uint64_t live_blocks = 0;
  uint64_t temporary = 0;  // Released before anything else was allocated.
  BitCounts sizes;
  BitCounts lifetimes_ns;  // Of those that were released.
  uint64_t samples = 0;    // The allocations that were seen, from which the rest is estimated.

  void Add(const HeapTally& other);
};

enum class HeapErrorKind : uint8_t {
  kLeak,
  kDoubleFree,
  kInvalidFree,
  kMismatchedFree,
  kOverflow,
  kUseAfterFree,
};
absl::string_view NameOf(HeapErrorKind kind);

struct HeapError {
  HeapErrorKind kind = HeapErrorKind::kLeak;
  bool is_indirect = false;  // A leak of blocks that other leaked ones point to.
  StackId stack = kEmptyStack;
  StackId allocated_at = kEmptyStack;
  StackId freed_at = kEmptyStack;

  // NOLINTNEXTLINE(modernize-use-nullptr): the 0 is in what the compiler generates.
  auto operator<=>(const HeapError&) const = default;
};

struct BlockSum {
  uint64_t count = 0;
  uint64_t bytes = 0;

  void Add(const BlockSum& other) {
    count += other.count;
    bytes += other.bytes;
  }
};

// Of the blocks with one stack and size that did not change.
struct DuplicateCount {
  uint64_t objects = 0;
  uint64_t distinct = 0;

  uint64_t spare() const { return objects - distinct; }
  void Add(const DuplicateCount& other) {
    objects += other.objects;
    distinct += other.distinct;
  }
};

// The most in a stretch of the run.
struct HeapPoint {
  uint64_t time_ns = 0;
  uint64_t heap_bytes = 0;
  uint64_t resident_bytes = 0;
};

struct HeapProfile {
  uint32_t runs = 0;         // How many were merged. 0 if the heap was not recorded.
  bool is_sampled = false;   // Otherwise every block was seen,
  bool has_gaps = false;     // unless this is so.
  bool was_checked = false;  // For misuse.
  bool was_searched_for_duplicates = false;
  bool has_page_faults = false;
  // If the allocator's probes went before the end, its figures are as of then. 0 if it had none.
  std::optional<uint64_t> probed_until_ns;
  std::map<std::pair<HeapSource, StackId>, HeapTally> sites;
  std::map<HeapError, BlockSum> errors;
  // As "file:line", for the innermost frames of the errors' stacks.
  std::map<StackId, std::string> sources;
  std::map<std::pair<StackId, uint64_t>, DuplicateCount> duplicates;  // By stack and size.
  std::vector<HeapPoint> timeline;

  // As a run that follows this one.
  void Merge(const HeapProfile& other, const std::function<StackId(StackId)>& translate);
};

}  // namespace tracer
