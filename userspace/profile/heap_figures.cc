#include "profile/heap_figures.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace tracer {
namespace {

// Such a function only passes a request on, so its caller is of more interest.
bool IsAllocationWrapper(absl::string_view name) {
  constexpr auto kPrefixes = std::to_array<absl::string_view>(
      {"operator new", "operator delete", "__rdl_", "__rust_", "__rg_",
       "__rustc::", "std::sys::unix::alloc::", "std::sys::alloc::", "std::sys::pal::unix::alloc::",
       "alloc::alloc::", "<alloc::alloc::Global", "__mmap", "__GI___mmap", "__mremap",
       "__GI___mremap"});
  return StartsWithAny(name, kPrefixes) || name == "mmap" || name == "mmap64" || name == "mremap";
}

HeapStack StackOfCaller(const Profile& profile, StackId id) {
  HeapStack stack = profile.samples.FunctionsOn(profile.samples.stacks.table, id);
  while (stack.size() > 1 && stack.back() != kNoFunction &&
         IsAllocationWrapper(profile.functions[stack.back()].name))
    stack.pop_back();
  return stack;
}

HeapPlace PlaceOf(const Profile& profile, StackId id) {
  const ClockSamples& samples = profile.samples;
  HeapPlace place{StackOfCaller(profile, id)};
  // A line belongs to the innermost function that is inlined there.
  while (id != kEmptyStack &&
         samples.FunctionsOn(samples.stacks.table, id).size() > place.stack.size())
    id = samples.stacks.table.entries()[id].callers;
  const auto source = samples.heap.sources.find(id);
  if (source != samples.heap.sources.end() &&
      samples.FunctionsOn(samples.stacks.table, id) == place.stack)
    place.source = source->second;
  return place;
}

std::vector<FoundHeapError> RankErrors(const Profile& profile) {
  const auto if_any = [&profile](StackId id) {
    return id == kEmptyStack ? std::nullopt : std::optional(PlaceOf(profile, id));
  };
  using Key = std::tuple<HeapErrorKind, bool, HeapPlace, std::optional<HeapPlace>,
                         std::optional<HeapPlace>>;
  std::map<Key, BlockSum> sums;
  for (const auto& [error, sum] : profile.samples.heap.errors) {
    sums[{error.kind, error.is_indirect, PlaceOf(profile, error.stack), if_any(error.allocated_at),
          if_any(error.freed_at)}]
        .Add(sum);
  }
  std::vector<FoundHeapError> errors;
  for (const auto& [key, sum] : sums) {
    const auto& [kind, is_indirect, place, allocated_at, freed_at] = key;
    errors.push_back({kind, is_indirect, place, allocated_at, freed_at, sum});
  }
  std::ranges::stable_sort(errors, {}, [](const FoundHeapError& error) {
    return std::tuple(error.kind == HeapErrorKind::kLeak, error.is_indirect, ~error.sum.bytes);
  });
  return errors;
}

std::vector<FoundDuplicates> RankDuplicates(const Profile& profile) {
  std::map<std::pair<HeapStack, uint64_t>, DuplicateCount> counts;
  for (const auto& [key, count] : profile.samples.heap.duplicates)
    counts[{StackOfCaller(profile, key.first), key.second}].Add(count);
  std::vector<FoundDuplicates> found;
  found.reserve(counts.size());
  for (const auto& [key, count] : counts) found.push_back({key.first, key.second, count});
  std::ranges::stable_sort(found, std::greater(), &FoundDuplicates::saving_bytes);
  return found;
}

}  // namespace

HeapFigures::HeapFigures(const Profile& profile)
    : errors(RankErrors(profile)), duplicates(RankDuplicates(profile)) {
  const HeapProfile& heap = profile.samples.heap;
  std::map<std::pair<HeapSource, HeapStack>, HeapTally> tallies;
  for (const auto& [key, tally] : heap.sites) {
    if (tally.allocations > 0) tallies[{key.first, StackOfCaller(profile, key.second)}].Add(tally);
  }
  for (auto& [key, tally] : tallies) {
    HeapSites& view = key.first == HeapSource::kPageFaults ? resident : allocated;
    view.total.Add(tally);
    view.sites.push_back({key.first, key.second, std::move(tally)});
  }
  for (HeapSites* view : {&allocated, &resident}) {
    std::ranges::stable_sort(view->sites, std::greater(),
                             [](const HeapSite& site) { return site.tally.bytes; });
  }
  is_by_page_faults = heap.has_page_faults && heap.probed_until_ns;
  resident.quality = Quality::kEstimate;
  if (heap.has_gaps || (heap.probed_until_ns && !is_by_page_faults))
    allocated.quality = Quality::kLowerBound;
  if (heap.is_sampled) allocated.quality = Quality::kEstimate;
}

uint64_t MarginOfEstimate(uint64_t figure, const HeapTally& tally) {
  return static_cast<uint64_t>(
      3 * static_cast<double>(figure) /
      std::sqrt(static_cast<double>(std::max<uint64_t>(tally.samples, 9))));
}

}  // namespace tracer
