#include "probes/context_table.h"

#include <algorithm>

#include "bpf/shared.h"
#include "probes/live.h"
#include "probes/records.h"

namespace tracer {

static_assert(ContextTable::kRoot == ROOT_CONTEXT && ContextTable::kOverflow == OVERFLOW_CONTEXT &&
              ContextTable::kFirst == FIRST_CONTEXT);

KernelContextId ContextTable::end() const {
  return std::min<size_t>(kFirst + ReadLive(control_.contexts_used), contexts_.size());
}

bool ContextTable::IsInUse(KernelContextId id) const {
  return ReadLive(contexts_[id].calls) > 0 && contexts_[id].function != CALIBRATION_FUNCTION;
}

ContextTable::Entry ContextTable::EntryOf(KernelContextId id) const {
  const call_context& in = contexts_[id];
  return {.parent = in.parent,
          .function = in.function,
          .caller = in.caller == NO_FUNCTION ? kNoFunction : in.caller,
          .recursive = in.recursive != 0,
          .folds_into = in.callee_parent == id ? std::nullopt : std::optional(in.callee_parent)};
}

ContextTally ContextTable::CountedFor(KernelContextId id) const {
  const call_context& live = contexts_[id];
  // In the reverse of the order in which the programs count, so that no part exceeds its whole.
  ContextTally tally;
  tally.pauses = PausesOf(live.pauses);
  tally.unrecorded_calls = ReadLive(live.unrecorded_calls);
  tally.end_unseen_calls = ReadLive(live.unrecorded_end_unseen_calls);
  tally.exclusive_ns = ReadLive(live.unrecorded_exclusive_ns);
  tally.inclusive_ns = ReadLive(live.unrecorded_inclusive_ns);
  tally.frameless_calls = ReadLive(live.frameless_calls);
  tally.calls = ReadLive(live.calls);
  return tally;
}

}  // namespace tracer
