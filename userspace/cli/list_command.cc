#include <unistd.h>

#include <algorithm>
#include <map>

#include "base/files.h"
#include "base/json.h"
#include "base/text.h"
#include "base/units.h"
#include "binary/demangle.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/recording_options.h"
#include "cli/usdt_listing.h"
#include "probes/features.h"
#include "report/labels.h"
#include "report/table.h"
#include "target/proc.h"
#include "target/stub_mappings.h"

namespace tracer {
namespace {

uint64_t OffsetOf(const SelectedFunction& function) {
  return function.module->file().CodeOffset(function.symbol->range.start).value_or(0);
}

SourceLine SourceOf(const SelectedFunction& function) {
  return function.module->debug_info()
      .SourceOf(function.symbol->range.start)
      .value_or(SourceLine());
}

Json Identity(const SelectedFunction& function) {
  return {{"name", Demangle(function.name)},
          {"symbol", std::string(function.name)},
          {"module", function.module->path()},
          {"offset", OffsetOf(function)}};
}

// The kernel probes of each function, as a running process would get them.
class KernelProbes {
 public:
  explicit KernelProbes(const ProbePlan& plan) {
    for (const PlannedFunction& function : plan.functions)
      by_symbol_[function.selected.symbol] = &function;
  }

  // A function that the plan lacks, as a limit on probes may cause, is described as it is.
  const PlannedFunction& Of(const PlannedFunction& function) const {
    const auto found = by_symbol_.find(function.selected.symbol);
    return found == by_symbol_.end() ? function : *found->second;
  }

 private:
  absl::flat_hash_map<const FunctionSymbol*, const PlannedFunction*> by_symbol_;
};

const char* ProbeOf(const PlannedFunction& function) {
  return function.is_patched() ? "patch" : "kernel";
}

std::string AsJson(const ProbePlan& plan, const KernelProbes& kernel, const UsdtListing& usdt) {
  Json functions = Json::array();
  for (const PlannedFunction& planned : plan.functions) {
    const PlannedFunction& function = kernel.Of(planned);
    Json& out = functions.emplace_back(Identity(function.selected));
    out["probe"] = ProbeOf(planned);
    out["why_kernel"] = planned.why_unpatched.empty() ? Json() : Json(planned.why_unpatched);
    const SourceLine source = SourceOf(function.selected);
    out["source_file"] = source.line == 0 ? Json() : Json(source.file);
    out["source_line"] = source.line == 0 ? Json() : Json(source.line);
    out["size"] = function.range.size();
    out["entry_offset"] =
        OffsetOf(function.selected) + function.entry.address - function.range.start;
    out["entry_emulated"] = function.entry.emulated;
    out["returns"] = function.uses_uretprobe() ? "uretprobe" : "ret";
    out["sites"] = function.site_count();
    out["every"] = function.every;
    out["why"] = function.why.empty() ? Json() : Json(function.why);
  }
  Json skipped = Json::array();
  for (const UnplannedFunction& function : plan.skipped) {
    skipped.emplace_back(Identity(function.selected))["reason"] = function.reason;
  }
  Json out = {{"schema", kJsonSchema}};
  out["functions"] = std::move(functions);
  out["skipped"] = std::move(skipped);
  out["usdt"] = usdt.AsJson();
  return JsonDocument(out);
}

std::string AsText(const ProbePlan& plan, const KernelProbes& kernel, const UsdtListing& usdt,
                   const TextStyle& style) {
  const bool has_reasons = !plan.functions.empty() && !plan.functions[0].why.empty();
  Table table({{"Module", true, 1},
               {"Offset", false, 2},
               {"Probe", true, 1},
               {"Entry", true, 4},
               {"Exit", true, 3},
               {"Source", true, 2},
               {"Function", true},
               {has_reasons ? "Why" : "", true}});
  std::map<std::string, std::vector<std::string>> unpatched;
  for (const PlannedFunction& planned : plan.functions) {
    const PlannedFunction& function = kernel.Of(planned);
    if (!planned.why_unpatched.empty())
      unpatched[planned.why_unpatched].push_back(BriefName(Demangle(planned.selected.name)));
    const SourceLine source = SourceOf(function.selected);
    table.AddRow({std::string(FileName(function.selected.module->path())),
                  absl::StrCat("0x", absl::Hex(OffsetOf(function.selected))), ProbeOf(planned),
                  function.entry.emulated ? "emulated" : "stepped",
                  function.uses_uretprobe() ? "uretprobe"
                                            : Counted(function.probed_exits().exits.size(), "site"),
                  source.line == 0 ? "-" : ShortSource(source.file, source.line),
                  Demangle(function.selected.name), function.why});
  }
  std::string text = plan.functions.empty() ? "" : table.Render(style) + "\n";
  for (auto& [reason, names] : unpatched)
    text += style.Paragraph(
        absl::StrCat("Kernel probes for ", FirstFew(std::move(names)), ": ", reason));
  for (const UnplannedFunction& function : plan.skipped) {
    text += style.Paragraph(absl::StrCat("Skipped ", Demangle(function.selected.name), " in ",
                                         FileName(function.selected.module->path()), ": ",
                                         function.reason));
  }
  return text + usdt.AsText(style) +
         style.Paragraph(absl::StrCat(Counted(plan.functions.size(), "function"), " to probe, ",
                                      FormatCount(plan.skipped.size()), " skipped"));
}

class ListCommand : public Command {
 public:
  Description Describe() const override {
    return {.name = "list",
            .usage = "tracer list [OPTIONS] FILE | -p PID",
            .summary = "Show what a selection would probe, what not and why, and the USDT probes."};
  }

  std::vector<Option> Options() override {
    std::vector<Option> options = PlanningOptions(options_);
    options.push_back(
        {"-p,--pid", "PID", "A running process, in place of FILE", SetCount(pid_, 1)});
    options.push_back(TextOrJsonOption(json_));
    return options;
  }

  absl::StatusOr<int> Run(const Arguments& arguments) override {
    if (arguments.words.empty() == (pid_ == 0)) {
      return absl::InvalidArgumentError("give either a file or -p PID, as in 'tracer list ./app'");
    }
    if (pid_ != 0) options_.scope.pids = {static_cast<pid_t>(pid_)};
    if (options_.arming.plan.probes == Probes::kPatch) RETURN_IF_ERROR(CheckOptionsAgree(options_));
    ArmingOptions& arming = options_.arming;
    ModuleCache modules = MakeModuleCache(arming);
    pid_t thread = getpid();
    ProcessCode code;
    if (pid_ == 0) {
      ASSIGN_OR_RETURN(code.modules, modules.OfFileAndLibraries(arguments.words[0]));
    } else {
      ASSIGN_OR_RETURN(const pid_t pid, FindTraceableProcess(static_cast<pid_t>(pid_)));
      thread = FindLiveThread(pid).value_or(pid);
      ASSIGN_OR_RETURN(const std::vector<MappedModule> mapped, modules.OfProcess(thread));
      for (const MappedModule& entry : mapped) code.modules.push_back(entry.module);
      code.replaced = ReplacedCodeOf(mapped);
      code.patched = FindPatchedCode(thread, FindBiases(pid, code.modules));
    }
    // Only root can ask the kernel; others see the plan for a current one.
    const LinkKind links =
        std::min(options_.programs.links, BestLinkKind().value_or(LinkKind::kSession));
    PlanLimits limits = LimitsFor(links, arming.max_sites);
    limits.has_seccomp_filter = HasSeccompFilter(thread);
    CodeFacts facts;
    // Patches come first: they always decode the code, and leave facts that the other plan can use.
    limits.may_patch = pid_ == 0 && !WhyOptionsRuleOutPatches(options_);
    const ProbePlan plan = PlanProbes(code, arming.plan, limits, facts);
    limits.may_patch = false;
    const ProbePlan kernel_plan = std::ranges::any_of(plan.functions, &PlannedFunction::is_patched)
                                      ? PlanProbes(code, arming.plan, limits, facts)
                                      : ProbePlan();
    const KernelProbes kernel(kernel_plan);
    const std::vector<Complaint> complaints =
        ComplainOfUnused(arming, plan.matched, plan.errors, modules);
    const UsdtListing usdt(code.modules, arming.plan, plan);

    for (const std::string& warning : modules.TakeWarnings()) PrintWarning(warning);
    const bool lists_only_usdt = arming.plan.probes == Probes::kNone || !plan.events.empty();
    if (plan.functions.empty() && plan.skipped.empty() && !lists_only_usdt) {
      return complaints.empty() ? ExplainEmptyPlan(plan, *code.modules[0])
                                : absl::NotFoundError(complaints[0].message);
    }
    for (const std::string& warning : plan.warnings) PrintWarning(warning);
    RETURN_IF_ERROR(Print(json_ ? AsJson(plan, kernel, usdt)
                                : AsText(plan, kernel, usdt, TextStyle::For(STDOUT_FILENO))));
    int exit_code = 0;
    for (const Complaint& complaint : complaints) {
      complaint.is_error ? PrintMessage(complaint.message) : PrintWarning(complaint.message);
      if (complaint.is_error) exit_code = kExitError;
    }
    return exit_code;
  }

 private:
  RecordOptions options_;
  uint32_t pid_ = 0;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeListCommand() { return std::make_unique<ListCommand>(); }

}  // namespace tracer
