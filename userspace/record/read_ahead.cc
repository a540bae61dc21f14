#include "record/read_ahead.h"

namespace tracer {
namespace {

void DecodeSelected(const ProcessCode& code, const Selection& selection, CodeFacts& facts) {
  for (const SelectedFunction& function : Select(code, selection).functions) {
    BodyCache& bodies = facts.Of(*function.module).bodies;
    if (!bodies.IsFull()) bodies.At(function.symbol->range.start);
  }
}

}  // namespace

KnownCode ReadAheadAtExec(const ArmingOptions& options, pid_t pid) {
  KnownCode known{.modules = MakeModuleCache(options)};
  const absl::StatusOr<std::vector<MappedModule>> mapped = known.modules.OfProcess(pid);
  if (!mapped.ok() || options.plan.probes_nothing() ||
      options.plan.selection.PassesOver(*mapped->front().module))
    return known;
  const ProcessCode code{known.modules.WithGuessedLibraries(*mapped->front().module)};
  DecodeSelected(code, options.plan.selection, known.facts);
  return known;
}

}  // namespace tracer
