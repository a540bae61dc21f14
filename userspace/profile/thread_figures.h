// Each thread's part of the figures.
#pragma once

#include <vector>

#include "absl/types/span.h"
#include "profile/figures.h"

namespace tracer {

// By ThreadId. Threads know only their timed calls, so each takes that share of a function's
// totals.
std::vector<std::vector<ThreadFunction>> ShareAmongThreads(
    const Profile& profile, absl::Span<const FunctionFigures> functions);

// Those that did little but wait, while another thread worked.
std::vector<ThreadId> FindIdleThreads(const Profile& profile, const ProfileFigures& figures);

}  // namespace tracer
