#include "plan/out_of_reach.h"

#include <algorithm>

#include "base/text.h"
#include "x86/platform.h"

namespace tracer {

absl::Status CheckKind(const SelectedFunction& function) {
  if (function.module->IsGo() &&
      function.module->symbols().FindFunction(kMarkOfGoRegisterAbi) == nullptr) {
    return absl::FailedPreconditionError("its Go is too old; build it with Go 1.17 or later");
  }
  if (function.symbol->resolver) {
    return absl::FailedPreconditionError(
        "it is an IFUNC that does not show which code it picks; select its implementations");
  }
  if (IsCopiedByItsProgram(function.name)) {
    return absl::FailedPreconditionError("V8 copies its builtins, and would copy the breakpoints");
  }
  if (function.name == "__restore_rt") {
    return absl::FailedPreconditionError("unwinders recognise it by its bytes");
  }
  if (absl::StartsWith(function.name, "runtime.sigreturn")) {
    return absl::FailedPreconditionError("it is no function, but the way out of a signal handler");
  }
  // Its return address is not where a probe would look, so it would take the time of what follows.
  // The names serve for a loader that has no unwind table.
  if (function.module->unwind_table().FrameIsSetUp(function.symbol->range.start) ||
      StartsWithAny(function.name, {"_dl_runtime_resolve", "_dl_runtime_profile"})) {
    return absl::FailedPreconditionError(
        "it is no function: a jump enters it, with words already on the stack");
  }
  return absl::OkStatus();
}

absl::Status CheckWithinReach(const ProcessCode& code, const Module& module,
                              absl::Span<const AddressRange> parts) {
  const AddressRange& function = parts[0];
  if (module.file().ConstantsAt(function.start).empty()) {
    return absl::FailedPreconditionError(
        "it is in a writable segment, which the kernel does not probe");
  }
  for (const auto& [owner, range] : code.replaced) {
    if (owner == &module && range.Overlaps(function))
      return absl::FailedPreconditionError(kWhyReplacedIsSkipped);
  }
  for (const AddressRange& part : parts) {
    const auto next =
        std::ranges::lower_bound(code.patched, std::pair(&module, AddressRange{part.end, 0}));
    if (next != code.patched.begin() && next[-1].first == &module &&
        next[-1].second.Overlaps(part)) {
      return absl::FailedPreconditionError(
          "the tracer that launched the process has patched it; launch with --probes kernel");
    }
  }
  return absl::OkStatus();
}

}  // namespace tracer
