#include "tracefile/samples_codec.h"

#include <algorithm>

#include "base/limits.h"
#include "base/status.h"
#include "tracefile/columns.h"
#include "tracefile/heap_codec.h"
#include "tracefile/waits_codec.h"

namespace tracer {
namespace {

// Adding 1 to an id turns the one that stands for none into 0.
static_assert(kNoFunction + 1 == 0 && kRootContext + 1 == 0);

void EncodeStacks(const SampledStacks& stacks, wire::Stacks& out) {
  for (const auto& [callers, frame] : stacks.table.entries()) {
    out.add_callers_distance(callers == kEmptyStack ? 0 : out.callers_distance_size() - callers);
    out.add_function_code(frame.function + 1);
    out.add_place(frame.place);
  }
  for (const auto& [key, count] : stacks.counts) {
    out.add_stack(key.stack);
    out.add_context_code(key.context + 1);
    out.add_is_whole(key.is_whole);
    out.add_count(count);
  }
}

absl::StatusOr<std::vector<StackId>> DecodeStacks(const wire::Stacks& in, const Profile& profile,
                                                  SampledStacks& stacks) {
  const int entries = in.callers_distance_size();
  const int rows = in.stack_size();
  RETURN_IF_ERROR(Require(in.function_code_size() == entries && in.place_size() == entries &&
                              in.context_code_size() == rows && in.is_whole_size() == rows &&
                              in.count_size() == rows,
                          "uneven columns"));
  std::vector<StackId> ids;
  std::vector<size_t> depths;
  for (int i = 0; i < entries; ++i) {
    const uint32_t distance = in.callers_distance(i);
    RETURN_IF_ERROR(Require(
        distance <= ids.size() && in.function_code(i) <= profile.functions.size(), "a bad stack"));
    const int callers = i - static_cast<int>(distance);
    depths.push_back(distance == 0 ? 1 : depths[callers] + 1);
    RETURN_IF_ERROR(Require(
        depths.back() <= kMostStackDepth && (distance == 0 || in.function_code(callers) != 0),
        "a bad stack"));
    ids.push_back(stacks.table.Add(distance == 0 ? kEmptyStack : ids[callers],
                                   {in.function_code(i) - 1, in.place(i)}));
  }
  for (int i = 0; i < rows; ++i) {
    RETURN_IF_ERROR(
        Require(in.stack(i) < ids.size() && in.context_code(i) <= profile.contexts.size(),
                "samples of an unknown stack"));
    stacks.counts[{in.context_code(i) - 1, ids[in.stack(i)], in.is_whole(i)}] += in.count(i);
  }
  return ids;
}

absl::Status DecodeInlined(const wire::ClockSamples& in, const Profile& profile,
                           ClockSamples& samples) {
  const auto is_known = [&profile](uint32_t id) { return id < profile.functions.size(); };
  for (const wire::InlinedFunctions& row : in.inlined()) {
    RETURN_IF_ERROR(Require(is_known(row.function()) &&
                                std::ranges::all_of(row.inlined(), is_known) &&
                                row.inlined_size() <= int{kMostInlinedDepth},
                            "bad inlined functions"));
    samples.inlined[{row.function(), row.place()}] = {row.inlined().begin(), row.inlined().end()};
  }
  return absl::OkStatus();
}

}  // namespace

void EncodeSamples(const ClockSamples& samples, wire::ClockSamples& out) {
  out.set_period_ns(samples.period_ns);
  out.set_in_probes(samples.in_probes);
  out.set_unattributed(samples.unattributed);
  for (const ContextSamples& in : samples.by_context) {
    wire::ContextSamples& row = *out.add_by_context();
    if (in.context != kRootContext) row.set_context(in.context);
    row.set_function(in.function);
    row.set_count(in.count);
  }
  for (const auto& [context, count] : samples.unattributed_under) {
    wire::ContextSamples& row = *out.add_unattributed_under();
    row.set_context(context);
    row.set_count(count);
  }
  for (const LineSamples& in : samples.by_line) {
    wire::LineSamples& row = *out.add_by_line();
    row.set_function(in.function);
    row.set_file(in.file);
    row.set_line(in.line);
    row.set_inlined(in.inlined);
    row.set_count(in.count);
  }
  EncodeStacks(samples.stacks, *out.mutable_stacks());
  out.set_stackless(samples.stackless);
  for (const auto& [frame, functions] : samples.inlined) {
    wire::InlinedFunctions& row = *out.add_inlined();
    row.set_function(frame.function);
    row.set_place(frame.place);
    row.mutable_inlined()->Assign(functions.begin(), functions.end());
  }
  out.set_event(samples.event.name);
  EncodeStacks(samples.event.stacks, *out.mutable_event_stacks());
  out.set_lost_events(samples.event.lost);
  if (samples.waits.were_recorded) EncodeWaitTotals(samples.waits, *out.mutable_waits());
  if (samples.heap.runs > 0) EncodeHeap(samples.heap, *out.mutable_heap());
}

absl::StatusOr<std::vector<StackId>> DecodeSamples(const wire::ClockSamples& in, Profile& profile) {
  ClockSamples samples{
      .period_ns = in.period_ns(), .in_probes = in.in_probes(), .unattributed = in.unattributed()};
  for (const wire::ContextSamples& row : in.by_context()) {
    RETURN_IF_ERROR(Require(row.function() < profile.functions.size() &&
                                (!row.has_context() || row.context() < profile.contexts.size()),
                            "samples of an unknown function"));
    samples.by_context.push_back({.context = row.has_context() ? row.context() : kRootContext,
                                  .function = row.function(),
                                  .count = row.count()});
  }
  for (const wire::LineSamples& row : in.by_line()) {
    RETURN_IF_ERROR(
        Require(row.function() < profile.functions.size(), "samples of an unknown function"));
    samples.by_line.push_back({.function = row.function(),
                               .file = row.file(),
                               .line = row.line(),
                               .inlined = row.inlined(),
                               .count = row.count()});
  }
  for (const wire::ContextSamples& row : in.unattributed_under()) {
    RETURN_IF_ERROR(
        Require(row.context() < profile.contexts.size(), "samples of an unknown context"));
    samples.unattributed_under[row.context()] = row.count();
  }
  RETURN_IF_ERROR(DecodeInlined(in, profile, samples));
  samples.stackless = in.stackless();
  samples.event = {.name = in.event(), .lost = in.lost_events()};
  profile.samples.Merge(samples);
  RETURN_IF_ERROR(DecodeStacks(in.event_stacks(), profile, profile.samples.event.stacks).status());
  ASSIGN_OR_RETURN(std::vector<StackId> ids,
                   DecodeStacks(in.stacks(), profile, profile.samples.stacks));
  if (in.has_waits()) RETURN_IF_ERROR(DecodeWaitTotals(in.waits(), ids, profile.samples.waits));
  if (in.has_heap()) RETURN_IF_ERROR(DecodeHeap(in.heap(), ids, profile.samples.heap));
  return ids;
}

}  // namespace tracer
