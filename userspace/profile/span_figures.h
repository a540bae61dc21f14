// A span overlaps with the calls of functions, so it has no part in any total.
#pragma once

#include "absl/types/span.h"
#include "profile/figures.h"

namespace tracer {

// Its inclusive and exclusive time are both the sum over its calls.
FunctionFigures FiguresOfSpan(const Profile& profile, absl::Span<const ContextId> contexts,
                              FunctionId span, bool subtracts_cost);

}  // namespace tracer
