#include "profile/heap.h"

#include <array>

namespace tracer {

void HeapTally::Add(const HeapTally& other) {
  for (const auto figure :
       {&HeapTally::allocations, &HeapTally::bytes, &HeapTally::peak_bytes, &HeapTally::live_bytes,
        &HeapTally::live_blocks, &HeapTally::temporary, &HeapTally::samples})
    this->*figure += other.*figure;
  for (const auto& [bits, count] : other.sizes) sizes[bits] += count;
  for (const auto& [bits, count] : other.lifetimes_ns) lifetimes_ns[bits] += count;
}

absl::string_view NameOf(HeapErrorKind kind) {
  constexpr auto kNames = std::to_array<absl::string_view>(
      {"leak", "double-free", "invalid-free", "mismatched-free", "overflow", "use-after-free"});
  return kNames.at(static_cast<size_t>(kind));
}

void HeapProfile::Merge(const HeapProfile& other,
                        const std::function<StackId(StackId)>& translate) {
  runs += other.runs;
  for (const auto flag :
       {&HeapProfile::is_sampled, &HeapProfile::has_gaps, &HeapProfile::was_checked,
        &HeapProfile::was_searched_for_duplicates, &HeapProfile::has_page_faults})
    this->*flag |= other.*flag;
  if (other.probed_until_ns) probed_until_ns = probed_until_ns.value_or(0) + *other.probed_until_ns;
  for (const auto& [key, tally] : other.sites) sites[{key.first, translate(key.second)}].Add(tally);
  for (const auto& [error, sum] : other.errors) {
    errors[{error.kind, error.is_indirect, translate(error.stack), translate(error.allocated_at),
            translate(error.freed_at)}]
        .Add(sum);
  }
  for (const auto& [stack, source] : other.sources) sources[translate(stack)] = source;
  for (const auto& [key, count] : other.duplicates)
    duplicates[{translate(key.first), key.second}].Add(count);
  const uint64_t start_ns = timeline.empty() ? 0 : timeline.back().time_ns;
  for (const HeapPoint& point : other.timeline) timeline.emplace_back(point).time_ns += start_ns;
}

}  // namespace tracer
