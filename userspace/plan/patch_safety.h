// Where patches could do harm whatever the instructions are. The reasons complete "It gets kernel
// probes, since".
#pragma once

#include <optional>
#include <string>

#include "absl/types/span.h"
#include "binary/module.h"

namespace tracer {

// The first module is the executable.
std::optional<std::string> WhyProcessBearsNoPatches(absl::Span<const Module* const> modules);
std::optional<std::string> WhyModuleBearsNoPatches(const Module& module);

// A stub has no unwind table, so a signal handler cannot unwind from a fault in it. These say why
// that might happen at an instruction that a stub has taken over, and at its own use of the stack.
bool MayUnwindFromFault(absl::Span<const Module* const> modules);
std::optional<std::string> WhyStackOverflowMayUnwind(absl::Span<const Module* const> modules);

}  // namespace tracer
