#include "tracefile/heap_codec.h"

#include "base/status.h"
#include "tracefile/columns.h"

namespace tracer {
namespace {

using WireBitCounts = google::protobuf::RepeatedField<uint64_t>;

void EncodeBitCounts(const BitCounts& counts, WireBitCounts& out) {
  for (const auto& [bits, count] : counts) {
    out.Resize(static_cast<int>(bits), 0);
    out.Add(count);
  }
}

BitCounts DecodeBitCounts(const WireBitCounts& in) {
  constexpr int kMostBits = 63;
  BitCounts counts;
  for (int bits = 0; bits < in.size(); ++bits) {
    if (in[bits] > 0) counts[std::min(bits, kMostBits)] += in[bits];
  }
  return counts;
}

}  // namespace

void EncodeHeap(const HeapProfile& heap, wire::Heap& out) {
  out.set_runs(heap.runs);
  out.set_is_sampled(heap.is_sampled);
  out.set_has_gaps(heap.has_gaps);
  out.set_was_checked(heap.was_checked);
  out.set_was_searched_for_duplicates(heap.was_searched_for_duplicates);
  out.set_has_page_faults(heap.has_page_faults);
  if (heap.probed_until_ns) out.set_probed_until_ns(*heap.probed_until_ns);
  for (const auto& [key, tally] : heap.sites) {
    wire::HeapSite& row = *out.add_sites();
    row.set_source(static_cast<uint32_t>(key.first));
    row.set_stack_code(key.second + 1);
    row.set_allocations(tally.allocations);
    row.set_bytes(tally.bytes);
    row.set_peak_bytes(tally.peak_bytes);
    row.set_live_bytes(tally.live_bytes);
    row.set_live_blocks(tally.live_blocks);
    row.set_temporary(tally.temporary);
    row.set_samples(tally.samples);
    EncodeBitCounts(tally.sizes, *row.mutable_sizes());
    EncodeBitCounts(tally.lifetimes_ns, *row.mutable_lifetimes_ns());
  }
  for (const auto& [error, sum] : heap.errors) {
    wire::HeapError& row = *out.add_errors();
    row.set_kind(static_cast<uint32_t>(error.kind));
    row.set_is_indirect(error.is_indirect);
    row.set_stack_code(error.stack + 1);
    row.set_allocated_at_code(error.allocated_at + 1);
    row.set_freed_at_code(error.freed_at + 1);
    row.set_count(sum.count);
    row.set_bytes(sum.bytes);
  }
  for (const auto& [stack, source] : heap.sources) {
    wire::HeapSourceLine& row = *out.add_sources();
    row.set_stack_code(stack + 1);
    row.set_source(source);
  }
  for (const auto& [key, count] : heap.duplicates) {
    wire::HeapDuplicates& row = *out.add_duplicates();
    row.set_stack_code(key.first + 1);
    row.set_size(key.second);
    row.set_objects(count.objects);
    row.set_distinct(count.distinct);
  }
  for (const HeapPoint& point : heap.timeline) {
    out.add_time_ns(point.time_ns);
    out.add_heap_bytes(point.heap_bytes);
    out.add_resident_bytes(point.resident_bytes);
  }
}

absl::Status DecodeHeap(const wire::Heap& in, absl::Span<const StackId> stacks, HeapProfile& heap) {
  HeapProfile read{.runs = in.runs(),
                   .is_sampled = in.is_sampled(),
                   .has_gaps = in.has_gaps(),
                   .was_checked = in.was_checked(),
                   .was_searched_for_duplicates = in.was_searched_for_duplicates(),
                   .has_page_faults = in.has_page_faults()};
  if (in.has_probed_until_ns()) read.probed_until_ns = in.probed_until_ns();
  for (const wire::HeapSite& row : in.sites()) {
    RETURN_IF_ERROR(Require(row.source() <= static_cast<uint32_t>(HeapSource::kPageFaults),
                            "an unknown source of memory"));
    ASSIGN_OR_RETURN(const StackId stack, DecodeStackCode(row.stack_code(), stacks));
    read.sites[{static_cast<HeapSource>(row.source()), stack}].Add(
        {row.allocations(), row.bytes(), row.peak_bytes(), row.live_bytes(), row.live_blocks(),
         row.temporary(), DecodeBitCounts(row.sizes()), DecodeBitCounts(row.lifetimes_ns()),
         row.samples()});
  }
  for (const wire::HeapError& row : in.errors()) {
    RETURN_IF_ERROR(Require(row.kind() <= static_cast<uint32_t>(HeapErrorKind::kUseAfterFree),
                            "an unknown error of the heap"));
    HeapError error{static_cast<HeapErrorKind>(row.kind()), row.is_indirect()};
    ASSIGN_OR_RETURN(error.stack, DecodeStackCode(row.stack_code(), stacks));
    ASSIGN_OR_RETURN(error.allocated_at, DecodeStackCode(row.allocated_at_code(), stacks));
    ASSIGN_OR_RETURN(error.freed_at, DecodeStackCode(row.freed_at_code(), stacks));
    read.errors[error].Add({row.count(), row.bytes()});
  }
  for (const wire::HeapSourceLine& row : in.sources()) {
    ASSIGN_OR_RETURN(const StackId stack, DecodeStackCode(row.stack_code(), stacks));
    read.sources[stack] = row.source();
  }
  for (const wire::HeapDuplicates& row : in.duplicates()) {
    RETURN_IF_ERROR(Require(row.distinct() <= row.objects(), "a bad count of duplicates"));
    ASSIGN_OR_RETURN(const StackId stack, DecodeStackCode(row.stack_code(), stacks));
    read.duplicates[{stack, row.size()}].Add({row.objects(), row.distinct()});
  }
  const int points = in.time_ns_size();
  RETURN_IF_ERROR(Require(in.heap_bytes_size() == points && in.resident_bytes_size() == points,
                          "uneven columns"));
  for (int i = 0; i < points; ++i)
    read.timeline.push_back({in.time_ns(i), in.heap_bytes(i), in.resident_bytes(i)});
  heap.Merge(read, std::identity());
  return absl::OkStatus();
}

}  // namespace tracer
