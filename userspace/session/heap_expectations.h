// Bounds on what the stacks with a function on them allocate.
#pragma once

#include <optional>

#include "profile/heap_figures.h"
#include "session/expectations.h"

namespace tracer {

// `key` may have hyphens, as other keys do, or underscores, as JSON does.
std::optional<HeapFigure> FindHeapFigure(absl::string_view key);

// Of repeated runs, the median is judged.
Finding CheckHeapBound(const std::string& pattern, const Bound& bound,
                       absl::Span<const Profile> runs);

}  // namespace tracer
