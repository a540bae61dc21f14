// Between a heap's figures and their part of an update.
#pragma once

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "profile/heap.h"
#include "trace.pb.h"

namespace tracer {

// Stacks are given as rows of the update's own table.
void EncodeHeap(const HeapProfile& heap, wire::Heap& out);

// `stacks` says what each of those rows has become. It adds to `heap`.
absl::Status DecodeHeap(const wire::Heap& in, absl::Span<const StackId> stacks, HeapProfile& heap);

}  // namespace tracer
