// A heap's figures as every format shows them: by stacks of functions, ranked and judged.
#pragma once

#include <array>
#include <vector>

#include "profile/profile.h"
#include "profile/quality.h"

namespace tracer {

// As JSON, sessions and --sort name them.
struct HeapFigure {
  absl::string_view name;
  uint64_t HeapTally::*member;
  bool is_size = true;
};
inline constexpr auto kHeapFigures = std::to_array<HeapFigure>({
    {"allocations", &HeapTally::allocations, false},
    {"bytes", &HeapTally::bytes},
    {"peak_bytes", &HeapTally::peak_bytes},
    {"live_bytes", &HeapTally::live_bytes},
    {"temporary", &HeapTally::temporary, false},
});

// The outermost first. It ends in the caller of `malloc`, `new` or the like.
using HeapStack = std::vector<FunctionId>;

struct HeapSite {
  HeapSource source = HeapSource::kAllocator;
  HeapStack stack;
  HeapTally tally;
};

struct HeapSites {
  std::vector<HeapSite> sites;  // By bytes, the most first.
  HeapTally total;
  Quality quality = Quality::kExact;
};

struct HeapPlace {
  HeapStack stack;
  std::string source;  // "file:line" in its innermost function, if that is known.

  // NOLINTNEXTLINE(modernize-use-nullptr): the 0 is in what the compiler generates.
  auto operator<=>(const HeapPlace&) const = default;
};

struct FoundHeapError {
  HeapErrorKind kind = HeapErrorKind::kLeak;
  bool is_indirect = false;
  HeapPlace place;
  std::optional<HeapPlace> allocated_at;
  std::optional<HeapPlace> freed_at;
  BlockSum sum;
};

struct FoundDuplicates {
  HeapStack stack;
  uint64_t size = 0;
  DuplicateCount count;

  uint64_t saving_bytes() const { return size * count.spare(); }
};

struct HeapFigures {
  explicit HeapFigures(const Profile& profile);

  // Those that cover the whole run.
  const HeapSites& main() const { return is_by_page_faults ? resident : allocated; }

  HeapSites allocated;  // From the allocator, and by mappings.
  HeapSites resident;   // By page faults.
  bool is_by_page_faults = false;
  std::vector<FoundHeapError> errors;  // Leaks last.
  std::vector<FoundDuplicates> duplicates;
};

// Three standard deviations of a sampled count or sum of bytes.
uint64_t MarginOfEstimate(uint64_t figure, const HeapTally& tally);

}  // namespace tracer
