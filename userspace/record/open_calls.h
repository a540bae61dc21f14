#pragma once

#include <sys/types.h>

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "bpf/shared.h"

namespace tracer {

// Records for the frames that were left when the recording ended, innermost first. Their times are
// lower bounds. They run to `stop_ns` if their thread lives on. Otherwise these are suspended
// coroutines and the like, which, like throttled functions, end where they were last seen.
std::vector<call_record> CloseOpenFrames(
    std::vector<std::pair<frame_key, open_frame>> frames, uint64_t stop_ns,
    absl::FunctionRef<bool(pid_t, uint32_t function)> may_miss_returns);

}  // namespace tracer
