#include "base/files.h"
#include "binary/debug_file.h"
#include "binary/demangle.h"
#include "code/check_chains.h"
#include "code/effects.h"
#include "code/fingerprint.h"
#include "code/gate_sites.h"
#include "code/signature.h"
#include "plan/planner.h"
#include "tests/fuzz/harnesses.h"
#include "unwind/python_layout.h"

namespace tracer::test {
namespace {

void Describe(const Module& module, const FunctionSymbol& function) {
  const uint64_t start = function.range.start;
  for (const absl::string_view name : function.names) BriefName(Spellings(name).back());
  const DebugInfo& debug = module.debug_info();
  debug.SourceOf(start);
  debug.LineOf(start + 1);
  debug.InlinedAt(start + 1);
  debug.InlinedCallsIn(start);
  SignatureOf(module, function);
  const absl::StatusOr<FunctionBody> body = FunctionBody::Decode(module, start);
  if (!body.ok()) return;
  EffectsOf(module, *body);
  FindCheckChains(module, *body);
  Disassemble(module.file().BytesAt(start), start);
}

}  // namespace

bool FuzzElf(absl::string_view bytes) {
  const UniqueFd file = MakeMemoryFile(bytes).value();
  const auto opened = OpenWithDebugFile(PathOfDescriptor(file.get()));
  if (!opened.ok()) return false;
  const Module& module = **opened;
  const PlanLimits limits = {
      .has_session_links = true, .max_functions = SIZE_MAX, .max_sites = SIZE_MAX};
  const ProbePlan plan = PlanProbes({{&module}}, {}, limits);
  PlanProbes({{&module}}, {.selection = {{"*"}}, .counts_paths = true}, limits);
  PlanProbes({{&module}}, {.selection = {{"*", "sub_*"}}, .thinning = {.strength = 50}}, limits);
  for (const PlannedFunction& function : plan.functions)
    Describe(module, *function.selected.symbol);
  module.debug_info().FindInlined([](const char* /*name*/) { return true; });
  FingerprintAll(module);
  FindSpawnSites(module);
  FindLoaderSite(module);
  FindPythonLayout(module).IgnoreError();
  return !plan.functions.empty();
}

}  // namespace tracer::test
