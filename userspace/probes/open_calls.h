// The calls that are still in progress when a recording stops.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "probes/records.h"

struct frame_key;
struct open_frame;
struct thread_state;

namespace tracer {

struct ClosedCall {
  CallRecord record;
  Pauses own_pauses;
};

// All that the thread has had, with the time off the CPU that is under way.
Pauses AllPausesUpTo(uint64_t stop_ns, const thread_state& thread);

// Does for each timed frame what the BPF programs do at its end, callees first. A frame for which
// `runs_on` is false, or that left by a jump, ends where it was last seen.
std::vector<ClosedCall> CloseOpenFrames(
    std::vector<std::pair<frame_key, open_frame>> frames, absl::Span<const thread_state> threads,
    uint64_t stop_ns, absl::FunctionRef<bool(const frame_key&, const open_frame&)> runs_on);

}  // namespace tracer
