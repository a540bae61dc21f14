// Selected code that must get neither probes nor patches, and why.
#pragma once

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "plan/selection.h"

namespace tracer {

constexpr absl::string_view kWhyReplacedIsSkipped =
    "the program mapped a copy over its code, as for huge pages, or made that writable, and the "
    "kernel probes neither; turn that off while tracing";

// V8 does that to its builtins.
inline bool IsCopiedByItsProgram(absl::string_view function) {
  return absl::StartsWith(function, "Builtins_");
}

// By what the function is, in any process.
absl::Status CheckKind(const SelectedFunction& function);

// By what this process has in its place. The kernel would accept a probe on such code, but plant no
// breakpoint. The main part comes first.
absl::Status CheckWithinReach(const ProcessCode& code, const Module& module,
                              absl::Span<const AddressRange> parts);

}  // namespace tracer
