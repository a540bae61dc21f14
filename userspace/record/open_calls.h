#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "bpf/shared.h"

namespace tracer {

// Records for the frames that were left when the recording ended, innermost first. Their times are
// lower bounds. One that `runs_on` lasts until `stop_ns`. The others, such as throttled functions
// and the suspended coroutines of a process that has ended, end where they were last seen.
std::vector<call_record> CloseOpenFrames(
    std::vector<std::pair<frame_key, open_frame>> frames, uint64_t stop_ns,
    absl::FunctionRef<bool(const frame_key&, const open_frame&)> runs_on);

}  // namespace tracer
