#include "record/arming.h"

#include <link.h>

#include <algorithm>
#include <cstddef>

#include "base/files.h"
#include "base/status.h"
#include "binary/demangle.h"
#include "target/modules.h"

namespace tracer {
namespace {

uint32_t ModuleIndex(const Module& module, Profile& profile) {
  const auto found = std::ranges::find(profile.modules, module.path(), &ModuleInfo::path);
  if (found != profile.modules.end()) return found - profile.modules.begin();
  profile.modules.push_back({module.path(), module.file().BuildId()});
  return profile.modules.size() - 1;
}

FunctionInfo Describe(const PlannedFunction& planned, Profile& profile) {
  const SelectedFunction& selected = planned.selected;
  FunctionInfo function{
      .name = Demangle(selected.name),
      .symbol = std::string(selected.name),
      .source_file = std::string(selected.symbol->source_file),
      .module = ModuleIndex(*selected.module, profile),
      .file_offset = selected.module->file().CodeOffset(planned.range.start).value_or(0),
      .every = planned.every};
  for (const absl::string_view name : selected.symbol->names) {
    if (name != selected.name) function.aliases.emplace_back(name);
  }
  return function;
}

void AddSkipped(const SelectedFunction& function, absl::string_view reason, Profile& profile) {
  profile.skipped.push_back(
      {Demangle(function.name), ModuleIndex(*function.module, profile), std::string(reason)});
}

}  // namespace

absl::Status RunUntilLibrariesAreMapped(LaunchedProcess& process, Programs& programs) {
  ASSIGN_OR_RETURN(const std::optional<DynamicLoader> loader, LoaderOfProcess(process.pid()));
  if (!loader) return absl::OkStatus();
  // Loaders call this empty function for debuggers, whenever their list of libraries changes.
  const SymbolTable& symbols = loader->module->symbols();
  const FunctionSymbol* hook = symbols.FindFunction("_dl_debug_state");
  if (hook == nullptr) {
    return absl::FailedPreconditionError(absl::StrCat(
        loader->module->path(), " does not announce libraries; use glibc's or musl's loader"));
  }
  const std::vector<EncodedSite> sites = {
      EncodeLoaderSite({loader->module.get(), hook->range.start})};
  RETURN_IF_ERROR(programs.Attach(process.pid(), {sites})[0].status());

  // glibc calls it before and after it maps the libraries; musl, which has no _r_debug, only after.
  const std::optional<uint64_t> debug = symbols.FindExportedObject("_r_debug");
  bool began_adding = false;
  programs.control().hold_signal = LaunchedProcess::kHoldSignal;
  absl::Status status = process.RunUntilHeld([&] {
    if (!debug) return true;
    const bool adding = process.ReadInt(loader->load_address + *debug +
                                        offsetof(r_debug, r_state)) == r_debug::RT_ADD;
    return std::exchange(began_adding, began_adding || adding) && !adding;
  });
  programs.control().hold_signal = 0;
  return status;
}

absl::Status ArmPlan(const ProbePlan& plan, pid_t pid, Programs& programs, Profile& profile) {
  std::vector<std::vector<EncodedSite>> site_lists;
  for (const PlannedStackMove& move : plan.stack_moves) site_lists.push_back(EncodeStackMove(move));
  for (const PlannedFunction& function : plan.functions) {
    site_lists.push_back(EncodeFunction(function, profile.functions.size()));
    profile.functions.push_back(Describe(function, profile));
  }
  for (const UnplannedFunction& function : plan.skipped) {
    AddSkipped(function.selected, function.reason, profile);
  }

  const std::vector<absl::StatusOr<LinkGroupId>> results = programs.Attach(pid, site_lists);
  auto result = results.begin();
  for (const PlannedStackMove& move : plan.stack_moves) {
    if (const absl::Status& status = (result++)->status(); !status.ok()) {
      profile.run.notes.push_back(absl::StrCat("Unwinding in ", FileName(move.module->path()),
                                               " is not seen: ", status.message(), "."));
    }
  }
  bool any_armed = false;
  for (const PlannedFunction& function : plan.functions) {
    const absl::Status& status = (result++)->status();
    any_armed |= status.ok();
    if (!status.ok()) AddSkipped(function.selected, status.message(), profile);
  }
  if (any_armed) return absl::OkStatus();
  return WithRemedy(WithContext(results.back().status(), "no probe could be placed"),
                    "'tracer doctor' checks the kernel");
}

}  // namespace tracer
