// When a uretprobe cannot be noticed. It replaces a return address on the target's stack, which
// breaks whatever unwinds, switches or walks that stack.
#pragma once

#include <optional>
#include <string>

#include "absl/types/span.h"
#include "binary/module.h"
#include "code/call_graph.h"

namespace tracer {

// Why no function of this process may have one; nothing if some may. The executable comes first.
std::optional<std::string> WhyUretprobesAreUnsafe(absl::Span<const Module* const> modules,
                                                  bool has_seccomp_filter);

// Whether all that the closure imports is the C library's, and known to just return.
bool ImportsAreHarmless(const CallClosure& closure, absl::Span<const Module* const> modules);

}  // namespace tracer
